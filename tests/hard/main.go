// Command hard measures how soon campaigns reach functions that ordinary files enter, and that one plain seed does not.
//
//	hard DRAW MODE... draw targets, run trials, and print a table against the first mode; see trials.Mode
//	hard DRAW,DRAW MODE... the same for several draws together
//	hard -sites DRAW MODE... count the dangerous calls that each mode reaches, and check the proofs in the original
//
// make-files writes a seed and some valid files for each format. The fuzzer never sees those files. Of the functions
// that they enter and the seed does not, it takes the first five of each program of programs.txt, by the SHA-256 of
// the draw's name and their own.
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sieverw/sieverw/tests/trials"
)

const perProgram = 5

var (
	bench = trials.Bench{Work: "build/hard", Budget: 30 * time.Second, Trials: 1}
	only  = flag.String("only", "", "measure only these programs, with commas between them")
	sites = flag.Bool("sites", false, "count the dangerous calls that are reached; off gets ten times the budget")
	pilot = flag.Bool("pilot", false, "leave out the targets that a pilot trial of the first mode misses, which tell no modes apart")
)

//go:embed programs.txt
var programList string

//go:embed make-files
var makeFiles string

func main() {
	bench.AddFlags()
	flag.Parse()
	if err := run(context.Background(), flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) < 2 {
		return errors.New("usage: hard [flags] DRAW MODE...; programs.txt has the draws")
	}
	files := filepath.Join(bench.Work, "files")
	if err := writeFiles(ctx, files); err != nil {
		return err
	}
	if *sites {
		return measureSites(ctx, programsOf(args[0], files), trials.Modes(args[1:]))
	}
	var targets []trials.Target
	for draw := range strings.SplitSeq(args[0], ",") {
		drawn, err := targetsOf(ctx, draw, files)
		if err != nil {
			return err
		}
		targets = append(targets, drawn...)
	}
	return measure(ctx, targets, trials.Modes(args[1:]))
}

func targetsOf(ctx context.Context, draw, files string) (targets []trials.Target, _ error) {
	for _, p := range programsOf(draw, files) {
		places, err := candidates(ctx, p)
		if err != nil {
			return nil, err
		}
		for _, place := range trials.Draw(draw, places, perProgram) {
			targets = append(targets, trials.Target{Program: p, Place: place})
		}
	}
	if len(targets) == 0 {
		return nil, fmt.Errorf("the draw %q has no such programs; see programs.txt", draw)
	}
	return targets, nil
}

func measure(ctx context.Context, targets []trials.Target, modes []trials.Mode) (err error) {
	if *pilot {
		targets, err = bench.Reachable(ctx, targets, modes[0])
		if err != nil {
			return err
		}
	}
	results, err := bench.Measure(ctx, targets, modes)
	if err == nil {
		results.Write(os.Stdout)
	}
	return err
}

// writeFiles keeps those of an earlier time, on which the kept results rest.
func writeFiles(ctx context.Context, folder string) error {
	if _, err := os.Stat(folder); err == nil {
		return nil
	}
	unfinished := folder + ".new"
	if err := errors.Join(os.RemoveAll(unfinished), os.MkdirAll(unfinished, 0o755)); err != nil {
		return err
	}
	if err := trials.Command(ctx, unfinished, "sh", "-c", makeFiles); err != nil {
		return fmt.Errorf("%winstall the packages that docs/development.md lists", err)
	}
	return os.Rename(unfinished, folder)
}

func programsOf(draw, files string) []*trials.Program {
	var programs []*trials.Program
	for line := range strings.Lines(programList) {
		words := strings.Fields(line)
		if words[0] == draw && (*only == "" || slices.Contains(strings.Split(*only, ","), words[3])) {
			library, seed := strings.TrimPrefix(words[2], "-"), filepath.Join(files, words[1], "seed")
			if format, isLarge := strings.CutSuffix(words[1], "+"); isLarge {
				seed = filepath.Join(files, "large", format)
			}
			programs = append(programs, &trials.Program{Name: words[3], Library: library, Seeds: seed, Args: words[4:]})
		}
	}
	return programs
}

// candidates returns the functions that the files beside a program's seed enter, and that the seed does not.
func candidates(ctx context.Context, p *trials.Program) ([]string, error) {
	_, rewritten, err := bench.Prepare(ctx, p, trials.Off)
	if err != nil {
		return nil, err
	}
	observer, err := trials.Observe(rewritten, p.Args)
	if err != nil {
		return nil, err
	}
	defer observer.Close()
	folder := filepath.Dir(p.Seeds)
	if filepath.Base(folder) == "large" {
		folder = filepath.Join(folder, "..", filepath.Base(p.Seeds))
	}
	paths, _ := filepath.Glob(filepath.Join(folder, "*")) // the pattern is well formed
	all, plain := map[string]bool{}, map[string]bool{}
	for _, path := range append(paths, p.Seeds) {
		entered, succeeds, err := observer.Entered(path)
		switch {
		case err != nil:
			return nil, err
		case path == p.Seeds:
			plain = entered
		case succeeds:
			maps.Copy(all, entered)
		default:
			log.Printf("%s does not take %s, so that is left out", p.Name, path)
		}
	}
	return slices.DeleteFunc(slices.Collect(maps.Keys(all)), func(place string) bool { return plain[place] }), nil
}
