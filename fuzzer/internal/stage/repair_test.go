package stage

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/fake"
)

// wantsAfter is a parser that gets to marked after one word, and to goal if some others follow.
func wantsAfter(first string, rest ...string) func([]byte, *fake.Run) {
	return func(in []byte, run *fake.Run) {
		words := strings.Fields(string(in))
		if i := slices.Index(words, first); i >= 0 {
			run.Hit(marked)
			if slices.Equal(words[i+1:min(i+1+len(rest), len(words))], rest) {
				run.Hit(goal)
			}
		}
	}
}

const statements = "one two three switch four five six"

func TestRepairTriesTokensWhereTheRunMeetsItsObstacle(t *testing.T) {
	for _, wanted := range []string{"{", "default"} {
		b := newBench(t, statements, wantsAfter("switch", wanted))
		b.keywords = bytes.Fields([]byte("break default while"))
		s := newRepair(b.tools)
		if s.Wants(b.turnAt(marked)) {
			t.Fatal("it takes an obstacle that has little of the bonus")
		}
		b.isChief = true
		if !s.Wants(b.turnAt(marked)) {
			t.Fatal("it does not take a chief obstacle")
		}
		b.check(s.Run(b.turnAt(marked)))
		if len(b.found) != 1 || s.Wants(b.turnAt(marked)) || b.runner.Ran > 300 {
			t.Errorf("%s: %d finds in %d runs; wanted again: %v", wanted, len(b.found), b.runner.Ran, s.Wants(b.turnAt(marked)))
		}
	}
}

func TestRepairRepeatsWhatReachesATarget(t *testing.T) {
	b := newBench(t, statements, func(in []byte, run *fake.Run) {
		if bytes.Contains(in, []byte("switch")) {
			run.Reach(0)
		}
		wantsAfter("switch", "four", "switch", "four")(in, run)
	})
	b.tools.Breaking, b.entry.Reached, b.entry.Fresh = oneTarget{}, true, []cfg.Node{cfg.Node(marked)}
	s := newRepair(b.tools)
	if !s.Wants(b.turn()) {
		t.Fatal("it does not take the entry")
	}
	b.check(s.Run(b.turn()))
	if len(b.found) == 0 || s.Wants(b.turn()) {
		t.Errorf("%d finds; wanted again: %v", len(b.found), s.Wants(b.turn()))
	}
}
