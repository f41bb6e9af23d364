package rewriter

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/cfg"
)

func runAndCheck(p pass, j *job) error {
	if err := p.run(j); err != nil {
		return err
	}
	return p.check(j)
}

// rewriteChecked is Rewrite with the invariants checked after each pass.
func rewriteChecked(t testing.TB, o Options) *Report {
	t.Helper()
	report, err := rewrite(context.Background(), o, runAndCheck)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestInvariantsHoldForRealPrograms(t *testing.T) {
	for _, o := range []Options{
		{Program: "/bin/bash", Libraries: []string{"libc"}},
		{Program: "/usr/bin/xmllint", Libraries: []string{"libxml2", "libstdc++"}, HeapChecks: true},
		{Program: "/bin/busybox"},
	} {
		t.Run(filepath.Base(o.Program), func(t *testing.T) {
			if _, err := os.Stat(o.Program); err != nil && os.Getenv("CI") == "" {
				t.Skip(err)
			}
			o.Output = filepath.Join(t.TempDir(), "out")
			if warnings := rewriteChecked(t, o).Warnings; len(warnings) > 0 {
				t.Errorf("false alarms: %q", warnings)
			}
		})
	}
}

func firstBranch(j *job) cfg.BlockID {
	return cfg.BlockID(slices.IndexFunc(j.Blocks, func(b cfg.Block) bool { return b.Exit == cfg.Branch }))
}

// mistakes are what a pass could get wrong, and what the checker must then say.
var mistakes = []struct {
	pass, want string
	make       func(*job)
}{
	{"lifting", "does not have two edges", func(j *job) { j.Blocks[firstBranch(j)].Succs = nil }},
	{"lifting", "leads to no block", func(j *job) { j.Blocks[firstBranch(j)].Succs[0] = cfg.NoBlock }},
	{"lifting", "ends inside an instruction", func(j *job) { j.Blocks[firstBranch(j)].Size-- }},
	{"lifting", "names another function", func(j *job) { j.Blocks[0].Func++ }},
	{"lifting", "flag is dead", func(j *job) { j.LiveIn[j.Blocks[firstBranch(j)].Succs[0]] = 1 }},
	{"placing counters", "for another place", func(j *job) { j.meta.Counters[0].To++ }},
	{"placing counters", "has no place", func(j *job) { j.meta.Counters = append(j.meta.Counters, j.meta.Counters[0]) }},
	{"placing counters", "edge is not counted", func(j *job) { j.counters[firstBranch(j)].edges = [2]int32{none, none} }},
	{"laying out", "segments overlap", func(j *job) { j.constants.add(make([]byte, 1<<16)) }},
	{"laying out", "counters do not fit", func(j *job) { j.meta.Header.Counters = j.meta.Header.Stubs }},
	{"copying functions", "no room for a hook", func(j *job) { j.heads[1] = j.meta.Copies[0] + 1 }},
	{"copying functions", "only a part", func(j *job) { j.meta.Copies[1] = 0 }},
	{"copying functions", "maps to another address", func(j *job) { j.meta.Header.Original++ }},
	{"copying functions", "lands inside", func(j *job) { copy(j.code.at(j.meta.Header.Copy), "\xeb\xff") }},
	{"copying functions", "not have one probe", func(j *job) { j.meta.Header.Counters++ }},
	{"patching entries", "patches overlap", func(j *job) { j.changes = append(j.changes, j.changes[0]) }},
	{"patching entries", "misses its copy", func(j *job) { j.changes[0].Data[1]++ }},
	{"patching entries", "bytes that are in use", func(j *job) { j.Details[0].Room = 1 }},
	{"writing unwind tables", "out of order", func(j *job) { le.PutUint32(j.unwind.at(j.unwindIndex.End-8), 1<<31) }},
	{"writing unwind tables", "lacks an original", func(j *job) { j.Frames[0].Start++ }},
	{"writing", "cannot be recovered", func(j *job) { j.file.digest[0]++ }},
	{"writing", "does not open", func(j *job) { _ = os.Truncate(j.out.pathOf(j.file), 100) }},
}

func TestCheckerCatchesMistakes(t *testing.T) {
	path, _ := sample(t)
	for _, mistake := range mistakes {
		_, err := rewrite(context.Background(), Options{Program: path, Output: path + ".sieve"}, func(p pass, j *job) error {
			if err := p.run(j); err != nil {
				return err
			}
			if p.name == mistake.pass {
				mistake.make(j)
			}
			return p.check(j)
		})
		said := fmt.Sprint(err)
		if !strings.Contains(said, "after "+mistake.pass) || !strings.Contains(said, mistake.want) {
			t.Errorf("after %s: got %v, want %q", mistake.pass, err, mistake.want)
		}
	}
}
