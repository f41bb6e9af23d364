package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/run/trace"
	"github.com/sieverw/sieverw/internal/tool/replay"
	"github.com/sieverw/sieverw/tests/trials"
)

// offBudgets is how many times as long an undirected campaign gets.
const offBudgets = 10

// measureSites prints a row for each program and mode. A campaign that is there already is not run again.
func measureSites(ctx context.Context, programs []*trials.Program, modes []trials.Mode) error {
	fmt.Print("| Program | Mode | Sites | Reached | Within the budget | Controlled | Runs that trip | Proofs that hit |\n|---|---|---|---|---|---|---|---|\n")
	for _, p := range programs {
		for _, mode := range modes {
			b, status := bench, &fuzzer.Status{}
			if mode == trials.Off {
				b.Budget *= offBudgets
			}
			out := filepath.Join(b.Work, "sites", fmt.Sprintf("%s %s %v", p.Name, mode, b.Budget))
			err := record.Read(out, record.StatusFile, status)
			if err != nil || status.Running {
				status, err = b.Fuzz(ctx, p, mode, 0, out, "-t", "calls:dangerous")
			}
			if err == nil {
				err = printSites(fmt.Sprintf("%s | %s, %v", p.Name, mode, b.Budget), status, out)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func printSites(name string, status *fuzzer.Status, out string) error {
	var reached, early, controlled int
	for _, t := range status.Targets {
		if t.Reached {
			reached++
			if *t.FirstSeconds <= bench.Budget.Seconds() {
				early++
			}
		}
		if len(t.Controlled) > 0 {
			controlled++
		}
	}
	hits, err := countHits(status, out)
	fmt.Printf("| %s | %d | %d | %d | %d | %d%% | %d |\n", name, len(status.Targets), reached, early, controlled, 100*status.TrippedRuns/status.Runs, hits)
	return err
}

// countHits runs each proof in a copy of the original that has a breakpoint at its site.
func countHits(status *fuzzer.Status, out string) (hits int, _ error) {
	subject, err := record.Source{Folder: out}.Load()
	if err != nil {
		return 0, err
	}
	session, err := replay.Resume(subject)
	if err != nil {
		return 0, err
	}
	defer session.Close()
	for i, t := range status.Targets {
		if !t.Reached {
			continue
		}
		place := subject.Targets[i].Places[0]
		m, id := subject.Program.Locate(place.Node)
		isHit, err := hitsBreakpoint(session, m, uint64(m.SiteOf(program.ImportCall{Block: id, Addr: place.Addr})), t.Input, out)
		if err != nil {
			return hits, err
		}
		if isHit {
			hits++
		} else {
			fmt.Fprintf(os.Stderr, "%s does not hit %s\n", t.Input, t.Name)
		}
	}
	return hits, nil
}

func hitsBreakpoint(s *replay.Session, m *program.Module, addr uint64, proof, out string) (bool, error) {
	const breakpoint = 0xcc
	file, unreadable := os.ReadFile(m.Path)
	input, err := os.ReadFile(proof)
	if err := errors.Join(unreadable, err); err != nil {
		return false, err
	}
	for _, load := range m.Image.Loads() {
		if addr-load.Vaddr < load.Filesz {
			file[addr-load.Vaddr+load.Off] = breakpoint
		}
	}
	path, _ := filepath.Abs(filepath.Join(out, fmt.Sprintf("%x-%s", addr, m.Name)))
	if err := os.WriteFile(path, file, 0o755); err != nil {
		return false, err
	}
	defer os.Remove(path)
	build := trace.Build{Path: path}
	if m.Index > 0 {
		build = trace.Build{Path: s.Program.Modules[0].Path, Preloads: []string{path}}
	}
	crash, _, err := s.Judge.TryBuild(build, input, s.Timeout)
	return crash != nil && crash.Kind == "SIGTRAP" && slices.ContainsFunc(crash.Stack[:min(len(crash.Stack), 1)], func(f trace.Frame) bool {
		return uint64(f.Addr) == addr+1
	}), err
}
