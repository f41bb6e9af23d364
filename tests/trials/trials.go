// Package trials measures how soon builds and modes of sieverw reach targets, for the benchmarks of direction.
package trials

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/campaign/record"
)

// Program is an installed program, and how to fuzz it.
type Program struct {
	Name, Library string // the library is rewritten too, unless it is ""
	Seeds         string
	Args          []string
}

// Target is a place in a program.
type Target struct {
	Program *Program
	Place   string
}

// Mode is on, paper or off; one of those and a dash and a part to leave out; or a commit, whose build is run as it is.
type Mode string

// Off is the mode that others are compared with.
const Off Mode = "off"

// Bench says how to run trials. Their results are kept, so a stopped measurement goes on where it was.
type Bench struct {
	Work, Build  string
	Budget       time.Duration
	Trials, Jobs int
	firstSeed    int
}

// AddFlags lets the command line change a bench.
func (b *Bench) AddFlags() {
	flag.StringVar(&b.Work, "work", b.Work, "keep results here")
	flag.StringVar(&b.Build, "sieverw", "bin/sieverw", "the build to measure")
	flag.DurationVar(&b.Budget, "budget", b.Budget, "for each trial")
	flag.IntVar(&b.Trials, "trials", b.Trials, "for each target and mode")
	flag.IntVar(&b.Jobs, "j", 1, "trials at once")
}

// trial is one campaign. An undirected one is the same whatever it watches for, so it serves all targets of its program.
type trial struct {
	program *Program
	mode    Mode
	places  string // with spaces between them
	seed    int
}

func trialFor(t Target, all []Target, mode Mode, seed int) trial {
	places := []string{t.Place}
	if strings.HasPrefix(string(mode), string(Off)) {
		places = nil
		for _, other := range all {
			if other.Program == t.Program {
				places = append(places, other.Place)
			}
		}
	}
	return trial{t.Program, mode, strings.Join(places, " "), seed}
}

// Measure runs the trials, with the modes in turns.
func (b *Bench) Measure(ctx context.Context, targets []Target, modes []Mode) (*Results, error) {
	var all []trial
	for seed := range b.Trials {
		for _, t := range targets {
			for _, mode := range modes {
				if next := trialFor(t, targets, mode, b.firstSeed+seed); !slices.Contains(all, next) {
					all = append(all, next)
				}
			}
		}
	}
	for _, t := range all { // first, as that takes every core
		if _, _, err := b.Prepare(ctx, t.program, t.mode); err != nil {
			return nil, err
		}
	}
	found := make([]map[string]float64, len(all))
	var group errgroup.Group
	group.SetLimit(b.Jobs)
	for i, t := range all {
		group.Go(func() (err error) {
			found[i], err = b.resultOf(ctx, t)
			return err
		})
	}
	results := &Results{Targets: targets, Modes: modes, Budget: b.Budget.Seconds()}
	results.Seconds = func(t Target, mode Mode) (sample []float64) {
		for seed := range b.Trials {
			seconds, reached := found[slices.Index(all, trialFor(t, targets, mode, b.firstSeed+seed))][t.Place]
			if !reached || seconds > results.Budget {
				seconds = results.Budget
			}
			sample = append(sample, seconds)
		}
		return sample
	}
	return results, group.Wait()
}

// Reachable returns the targets that one pilot trial of a mode reaches. Its seed is none that Measure uses.
func (b *Bench) Reachable(ctx context.Context, targets []Target, mode Mode) ([]Target, error) {
	const pilotSeed = 1000
	pilot := *b
	pilot.Trials, pilot.firstSeed = 1, pilotSeed
	results, err := pilot.Measure(ctx, targets, []Mode{mode})
	if err != nil {
		return nil, err
	}
	missed := func(t Target) bool { return results.Seconds(t, mode)[0] >= results.Budget }
	return slices.DeleteFunc(slices.Clone(targets), missed), nil
}

// resultOf returns the seconds to each place that a trial reached.
func (b *Bench) resultOf(ctx context.Context, t trial) (map[string]float64, error) {
	name := fmt.Sprintf("%s %s %s %v %d", t.program.Name, t.mode, t.places, b.Budget, t.seed)
	path, found := filepath.Join(b.Work, "results", name+".json"), map[string]float64{}
	if data, err := os.ReadFile(path); err == nil {
		return found, json.Unmarshal(data, &found)
	}
	out := filepath.Join(b.Work, "running", strings.ReplaceAll(name, " ", "_")) // some programs split their arguments at spaces
	defer os.RemoveAll(out)
	flags := []string{"--stop-on", "reach"}
	for place := range strings.FieldsSeq(t.places) {
		flags = append(flags, "-t", place)
	}
	const patience = time.Minute // an old build can freeze, which is a miss
	ctx, cancel := context.WithTimeout(ctx, b.Budget+patience)
	defer cancel()
	status, err := b.Fuzz(ctx, t.program, t.mode, t.seed, out, flags...)
	hasFrozen := t.mode.isCommit() && errors.Is(ctx.Err(), context.DeadlineExceeded)
	if err != nil && !hasFrozen {
		return nil, err
	}
	for i, place := range strings.Fields(t.places) {
		if !hasFrozen && status.Targets[i].Reached {
			found[place] = *status.Targets[i].FirstSeconds
		}
	}
	data, err := json.Marshal(found)
	return found, errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644))
}

// Fuzz runs a campaign afresh, for the budget.
func (b *Bench) Fuzz(ctx context.Context, p *Program, mode Mode, seed int, out string, flags ...string) (*fuzzer.Status, error) {
	const goalMissed = 3 // an exit code
	build, rewritten, err := b.Prepare(ctx, p, mode)
	if err := errors.Join(err, os.RemoveAll(out)); err != nil {
		return nil, err
	}
	if tripwires, without, _ := strings.Cut(string(mode), "-"); !mode.isCommit() {
		flags = append(flags, "--tripwires", tripwires)
		for part := range strings.FieldsFuncSeq(without, func(r rune) bool { return r == '-' }) {
			flags = append(flags, "--without", part)
		}
	}
	usual := []string{"fuzz", "--seed", strconv.Itoa(seed), "--duration", b.Budget.String(), "-i", p.Seeds, "-o", out}
	err = Command(ctx, ".", build, slices.Concat(usual, flags, []string{"--", rewritten}, p.Args)...)
	if exit := new(exec.ExitError); err != nil && (!errors.As(err, &exit) || exit.ExitCode() != goalMissed) {
		return nil, err
	}
	status := &fuzzer.Status{}
	return status, record.Read(out, record.StatusFile, status)
}
