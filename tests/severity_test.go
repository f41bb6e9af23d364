package tests

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/internal/run/trace"
	"github.com/sieverw/sieverw/internal/tool/replay"
	"github.com/sieverw/sieverw/internal/tool/severity"
)

type plantedBug struct {
	name, data string
	rank       severity.Rank
	access     trace.Access
	isSteered  bool
}

// triageOf has the inputs of some bugs triaged, and returns the groups by those.
func triageOf(b *bench, flags string, bugs []plantedBug) (*replay.Triage, map[plantedBug]*replay.Group) {
	b.sh("gcc -O2 -w -fno-builtin -fstack-protector-explicit $DATA/programs/ranked.c -o program; sieverw rewrite program %s", flags)
	b.fuzz(1, "program.sieve", "@@")
	for i, bug := range bugs {
		b.write(fmt.Sprintf("out/default/crashes/id:%06d", i), bug.name+"\n"+bug.data)
	}
	triage, groups := &replay.Triage{}, map[plantedBug]*replay.Group{}
	b.decode(b.must(sieverw, "triage", "out", "--json"), triage)
	for i, bug := range bugs {
		at := slices.IndexFunc(triage.Groups, func(g *replay.Group) bool { return filepath.Base(g.Inputs[0]) == fmt.Sprintf("id:%06d", i) })
		if at < 0 {
			b.Errorf("%s is the first of no group", bug.name)
			continue
		}
		g := triage.Groups[at]
		groups[bug] = g
		if g.Severity != bug.rank || g.Access != bug.access || g.Steered != bug.isSteered || g.Instruction == "" && bug.name != "tail" {
			b.Errorf("%s is %s, as %s: a %q at %q, steered %v", bug.name, g.Severity, g.Reason, g.Access, g.Instruction, g.Steered)
		}
	}
	return triage, groups
}

func TestNoBugThatGivesAJumpOrAWriteRanksLow(t *testing.T) {
	t.Parallel()
	const high, medium, low = severity.High, severity.Medium, severity.Low
	zeros, letters, far := strings.Repeat("\x00", 8), strings.Repeat("A", 60), "\x10\x00\x00\x70\x00\x00\x00\x00"
	b := newBench(t)
	triage, _ := triageOf(b, "", []plantedBug{
		{"null_read", "", low, trace.Read, false}, {"null_write", "", low, trace.Write, false}, {"null_string", "", low, trace.Read, false},
		{"divided", "0", low, "", false}, {"asserted", "x", low, "", false}, {"endless", "", low, trace.Write, false},
		{"peek", letters, medium, trace.Read, true}, {"overread", "", medium, trace.Read, false}, {"twice", "", medium, "", false},
		{"zeroed", "\x10", medium, trace.Jump, false},
		{"pointer", "12345678" + zeros, high, trace.Jump, true}, {"tail", letters, high, trace.Jump, true},
		{"virtual", "12345678" + zeros, high, trace.Read, true}, {"indexed", far, high, trace.Read, true},
		{"smashed", letters, high, trace.Jump, true}, {"canary", letters, high, "", false},
		{"anywhere", letters, high, trace.Write, true}, {"offset", "\x00", high, trace.Write, true}, {"element", far, high, trace.Write, true},
		{"increment", "12345678" + zeros, high, trace.Write, true}, {"unlinked", zeros + zeros, high, trace.Write, true},
		{"overrun", letters, high, trace.Write, false}, {"copied", letters, high, trace.Write, false},
		{"negative", "\xf0", high, trace.Write, false}, {"stored", zeros, high, trace.Write, true},
		{"formatted", "%s", high, trace.Read, false}, {"spoilt", letters, high, "", false}, {"forged", far, high, trace.Read, true},
	})
	if !slices.IsSortedFunc(triage.Groups, func(x, y *replay.Group) int { return severity.Compare(y.Severity, x.Severity) }) {
		t.Error("the worst do not come first")
	}
}

func TestErrorsOnOneBlockStandTogether(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	bugs := []plantedBug{
		{"heap_block", "w", severity.High, trace.Write, false}, {"heap_write", "a", severity.High, trace.Write, true},
		{"heap_stale", "", severity.High, trace.Write, false}, {"heap_read", "", severity.Medium, trace.Read, false},
		{"heap_block", "r", severity.Medium, trace.Read, false},
	}
	triage, groups := triageOf(b, "--heap-checks", bugs)
	if len(triage.Groups) != len(bugs) || triage.Groups[0] != groups[bugs[0]] || triage.Groups[1] != groups[bugs[4]] {
		t.Errorf("the read of a block does not follow its write:\n%s", b.must(sieverw, "triage", "out"))
	}
}

func TestTriageMarksTheBytesAndFailsOnARank(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	bug := plantedBug{"peek", "\x10\x00\x00\x00\x00\x00\x00\x00 and a rest that is not read", severity.Medium, trace.Read, true}
	_, groups := triageOf(b, "", []plantedBug{bug})
	g := groups[bug]
	if g == nil || !slices.Equal(g.Bytes, []int{0, 1, 2, 3, 4}) || string(g.Minimized.Data) != "peek\n" || g.Registers["rip"] == 0 {
		t.Fatalf("%+v", g)
	}
	for rank, code := range map[string]int{"low": 4, "Medium": 4, "high": 0, "worst": 2} {
		if o := b.run(sieverw, "triage", "out", "--fail-on", rank); o.code != code {
			t.Errorf("--fail-on %s exits with %d, want %d", rank, o.code, code)
		}
	}
	b.expect(b.must(sieverw, "triage", "out"), `(?s)medium: .*in a read\n  at program\+0x.*rax .*70 65 65 6b 0a .*\n +\^\^ \^\^ .*an estimate`)
	b.must(sieverw, "report", "out")
	b.expect(b.read("out/report.html"), `(?s)an estimate.*rank medium.*<span class="m3">70</span>`)
}
