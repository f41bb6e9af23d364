// Command direction measures how much sooner direction reaches targets that an undirected campaign finds late.
//
//	direction draw LIST > targets.txt     choose targets by the rule below
//	direction measure targets.txt MODE... run trials, and print a table against the first mode; see trials.Mode
//
// The rule: run three undirected pilot campaigns on each program. A function is a candidate if the median of its
// three times to reach is at least ten seconds and within the budget. Order the candidates by the SHA-256 of the
// list's name and their own, and take the first three of each program.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/tests/real"
	"github.com/sieverw/sieverw/tests/trials"
)

var bench = trials.Bench{Work: "build/direction", Budget: 40 * time.Second, Trials: 10}

const (
	pilots, pilotSeed = 3, 1000
	perProgram        = 3
	leastSeconds      = 10
)

func main() {
	bench.AddFlags()
	flag.Parse()
	if err := run(context.Background(), flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) error {
	var programs []*trials.Program
	for _, p := range real.Programs[:4] { // jq's JSON parser is covered in a few seconds
		seeds, err := p.WriteSeeds(bench.Work)
		if err != nil {
			return err
		}
		programs = append(programs, &trials.Program{Name: p.Name, Library: p.Library, Seeds: seeds, Args: p.Args})
	}
	switch {
	case len(args) == 2 && args[0] == "draw":
		return draw(ctx, programs, args[1])
	case len(args) > 2 && args[0] == "measure":
		return measure(ctx, programs, args[1], trials.Modes(args[2:]))
	}
	return errors.New("usage: direction [flags] draw LIST | measure FILE MODE [MODE]")
}

func draw(ctx context.Context, programs []*trials.Program, list string) error {
	for _, p := range programs {
		times := map[string][]float64{}
		for seed := pilotSeed; seed < pilotSeed+pilots; seed++ {
			found, err := pilot(ctx, p, seed)
			if err != nil {
				return err
			}
			for place, seconds := range found {
				times[place] = append(times[place], seconds)
			}
		}
		var candidates []string
		for place, sample := range times {
			slices.Sort(sample)
			if median := pilots / 2; median < len(sample) && sample[median] >= leastSeconds {
				candidates = append(candidates, place)
			}
		}
		for _, place := range trials.Draw(list, candidates, perProgram) {
			fmt.Println(p.Name, place)
		}
	}
	return nil
}

// pilot returns the seconds to each function that an undirected campaign enters, by replaying its queue.
func pilot(ctx context.Context, p *trials.Program, seed int) (map[string]float64, error) {
	out := filepath.Join(bench.Work, "pilot")
	defer os.RemoveAll(out)
	_, rewritten, err := bench.Prepare(ctx, p, trials.Off)
	if err == nil {
		_, err = bench.Fuzz(ctx, p, trials.Off, seed, out)
	}
	if err != nil {
		return nil, err
	}
	observer, err := trials.Observe(rewritten, p.Args)
	if err != nil {
		return nil, err
	}
	defer observer.Close()
	found := map[string]float64{}
	for _, name := range slices.Backward(corpus.List(out, corpus.Queued)) {
		entered, _, err := observer.Entered(filepath.Join(corpus.Dir(out, corpus.Queued), name))
		if err != nil {
			return nil, err
		}
		millis, _ := strconv.Atoi(corpus.Field(name, "time")) // a seed has none
		for place := range entered {
			found[place] = (time.Duration(millis) * time.Millisecond).Seconds()
		}
	}
	return found, nil
}

func measure(ctx context.Context, programs []*trials.Program, file string, modes []trials.Mode) error {
	list, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var targets []trials.Target
	for line := range strings.Lines(string(list)) {
		name, place, _ := strings.Cut(strings.TrimSpace(line), " ")
		i := slices.IndexFunc(programs, func(p *trials.Program) bool { return p.Name == name })
		if i < 0 {
			return fmt.Errorf("%s names the unknown program %q; draw the list again", file, name)
		}
		targets = append(targets, trials.Target{Program: programs[i], Place: place})
	}
	results, err := bench.Measure(ctx, targets, modes)
	if err == nil {
		results.Write(os.Stdout)
	}
	return err
}
