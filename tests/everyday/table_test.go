package main

import (
	"strings"
	"testing"

	"github.com/sieverw/sieverw/fuzzer"
)

func TestAToolWithNoRunIsNamedAndLeftOutOfTheMeans(t *testing.T) {
	ran := func(rate float64) *fuzzer.Status {
		return &fuzzer.Status{Executor: "snapshot", Runs: 100, RunsPerSec: rate, ProgramTime: 0.5}
	}
	var table strings.Builder
	writeTable(&table, []result{{"fast", ran(400), ran(10)}, {"plain", ran(100), ran(10)}, {"late", &fuzzer.Status{}, ran(10)}})
	for _, want := range []string{"| late | | | | | | no run", "On the snapshot: 2 of 3.", "gain: 20.0×"} {
		if !strings.Contains(table.String(), want) {
			t.Errorf("no %q in\n%s", want, &table)
		}
	}
}
