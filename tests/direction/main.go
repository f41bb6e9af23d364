// Command direction measures how much sooner direction reaches targets in Debian's programs.
//
//	direction draw LIST > targets.txt     choose targets by the rule below
//	direction measure targets.txt MODE... run trials, and print a table against "off"
//
// The rule: run three undirected pilot campaigns on each program. A function is a candidate if the median of its
// three times to reach is at least ten seconds and within the budget. Order the candidates by the SHA-256 of the
// list's name and their own, and take the first three of each program.
//
// A MODE is on, paper, or on-PART to leave a part out. Results are kept, so a stopped measurement goes on where it was.
package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/tool/replay"
	"github.com/sieverw/sieverw/internal/tool/stats"
	"github.com/sieverw/sieverw/tests/real"
)

var (
	work   = flag.String("work", "build/direction", "keep results here")
	budget = flag.Duration("budget", 40*time.Second, "for each trial")
	trials = flag.Int("trials", 10, "for each target and mode")
	jobs   = flag.Int("j", 1, "trials at once")
)

const (
	pilots, pilotSeed = 3, 1000
	perProgram        = 3
	leastSeconds      = 10
)

// programs leaves out jq, whose JSON parser is covered in a few seconds.
var programs = real.Programs[:4]

func main() {
	flag.Parse()
	check(os.MkdirAll(*work, 0o755))
	switch args := flag.Args(); {
	case len(args) == 2 && args[0] == "draw":
		draw(args[1])
	case len(args) >= 2 && args[0] == "measure":
		measure(args[1], args[2:])
	default:
		log.Fatal("usage: direction [flags] draw LIST | measure FILE MODE...")
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// times holds the seconds to reach each target. One that is missing counts at the budget.
type times map[string]float64

func (t times) of(target string) float64 {
	if seconds, ok := t[target]; ok {
		return min(seconds, budget.Seconds())
	}
	return budget.Seconds()
}

type trial struct {
	program      real.Program
	mode, target string
	seed         int
}

func (t trial) result() times {
	path := filepath.Join(*work, fmt.Sprintf("%s-%s-%s-%d.json", t.program.Name, t.mode, t.target, t.seed))
	found := times{}
	if data, err := os.ReadFile(path); err == nil {
		check(json.Unmarshal(data, &found))
		return found
	}
	folder, err := os.MkdirTemp(*work, "trial")
	check(err)
	defer os.RemoveAll(folder)
	o := fuzzer.Options{Folder: filepath.Join(folder, "out"), Duration: *budget, Seed: uint64(t.seed)}
	o.Command, o.Seeds, err = t.program.Prepare(folder)
	check(err)
	mode, without, _ := strings.Cut(t.mode, "-")
	o.Tripwires = fuzzer.Tripwires(mode)
	if without != "" {
		o.Without = []fuzzer.Part{fuzzer.Part(without)}
	}
	if t.target != "" {
		o.Targets, o.StopOn = []string{t.target}, fuzzer.Reach
	}
	status, err := fuzzer.Run(context.Background(), o)
	check(err)
	if t.target == "" {
		found = firstReaches(o.Folder)
	} else if status.Reached {
		found[t.target] = *status.FirstReachSeconds
	}
	data, err := json.Marshal(found)
	check(err)
	check(os.WriteFile(path, data, 0o644))
	return found
}

// firstReaches replays a queue. An undirected campaign is the same whatever it watches for, so one serves for every function.
func firstReaches(folder string) times {
	campaign, p, err := record.Open(folder)
	check(err)
	session, err := replay.Start(p, campaign.Invocation, nil, time.Second)
	check(err)
	defer session.Close()
	found, coverage, covered := times{}, p.NewCoverageMap(), make([]bool, p.Graph.Blocks())
	for _, name := range corpus.List(folder, corpus.Queued) {
		input, err := os.ReadFile(filepath.Join(corpus.Dir(folder, corpus.Queued), name))
		check(err)
		seen, err := session.Observe(input, false)
		check(err)
		millis, _ := strconv.Atoi(corpus.Field(name, "time"))
		for hit := range slices.Concat(session.Executor.StartUp, seen.Trace).Hits() {
			coverage.Visit(hit.Counter(), func(n cfg.Node) bool {
				fresh := !covered[n]
				covered[n] = true
				if fresh {
					m, id := p.Locate(n)
					target := m.Qualify(m.Funcs[m.Blocks[id].Func].Addr.String())
					if _, known := found[target]; !known {
						found[target] = float64(millis) / 1000
					}
				}
				return fresh
			})
		}
	}
	return found
}

func runAll(all []trial) {
	queue := make(chan trial)
	var group sync.WaitGroup
	for range *jobs {
		group.Go(func() {
			for t := range queue {
				t.result()
			}
		})
	}
	for _, t := range all {
		queue <- t
	}
	close(queue)
	group.Wait()
}

func draw(list string) {
	var all []trial
	for i := range pilots * len(programs) {
		all = append(all, trial{program: programs[i/pilots], mode: "off", seed: pilotSeed + i%pilots})
	}
	runAll(all)
	for own := range slices.Chunk(all, pilots) {
		a, b, c := own[0].result(), own[1].result(), own[2].result()
		known := maps.Clone(a)
		maps.Copy(known, b)
		candidates := slices.DeleteFunc(slices.Collect(maps.Keys(known)), func(target string) bool {
			median := stats.Median([]float64{a.of(target), b.of(target), c.of(target)})
			return median < leastSeconds || median >= budget.Seconds()
		})
		order := func(target string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(list+target))) }
		slices.SortFunc(candidates, func(x, y string) int { return strings.Compare(order(x), order(y)) })
		for _, target := range candidates[:min(len(candidates), perProgram)] {
			fmt.Println(own[0].program.Name, target)
		}
	}
}

func measure(file string, modes []string) {
	list, err := os.ReadFile(file)
	check(err)
	modes = append([]string{"off"}, modes...)
	rows := slices.Collect(slices.Chunk(strings.Fields(string(list)), 2))
	trialOf := func(row []string, mode string, seed int) trial {
		t := trial{programs[slices.IndexFunc(programs, func(p real.Program) bool { return p.Name == row[0] })], mode,
			row[1], seed}
		if mode == "off" {
			t.target = ""
		}
		return t
	}
	var all []trial
	for seed := range *trials {
		for _, row := range rows {
			for _, mode := range modes {
				t := trialOf(row, mode, seed)
				if !slices.ContainsFunc(all, func(other trial) bool { return fmt.Sprint(other) == fmt.Sprint(t) }) {
					all = append(all, t)
				}
			}
		}
	}
	runAll(all)
	fmt.Printf("| Target | %s |\n|---|%s\n", strings.Join(modes, " | "), strings.Repeat("---|", len(modes)))
	ratios := map[string][]float64{}
	for _, row := range rows {
		var off []float64
		fmt.Printf("| %s |", strings.Join(row, " "))
		for _, mode := range modes {
			var sample []float64
			for seed := range *trials {
				sample = append(sample, trialOf(row, mode, seed).result().of(row[1]))
			}
			fmt.Printf(" %.1f s", stats.Median(sample))
			if mode == "off" {
				off = sample
			} else {
				fmt.Printf(" (p %.3f)", stats.MannWhitney(sample, off))
			}
			ratios[mode] = append(ratios[mode], stats.Median(off)/stats.Median(sample))
			fmt.Print(" |")
		}
		fmt.Println()
	}
	fmt.Print("| Geometric mean of the gain |")
	for _, mode := range modes {
		fmt.Printf(" %.2f× |", stats.GeometricMean(ratios[mode]))
	}
	fmt.Println()
}
