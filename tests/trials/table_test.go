package trials

import (
	"slices"
	"strings"
	"testing"
)

func TestTableCountsAFailureAtTheBudget(t *testing.T) {
	p := &Program{Name: "tool"}
	seconds := map[string][]float64{"0x1 off": {30, 30, 8}, "0x1 on": {1, 2, 30}, "0x2 off": {6, 6, 6}, "0x2 on": {10, 10, 10}}
	r := Results{
		Targets: []Target{{p, "0x1"}, {p, "0x2"}}, Modes: []Mode{Off, "on"}, Budget: 30,
		Seconds: func(t Target, mode Mode) []float64 { return seconds[t.Place+" "+string(mode)] },
	}
	var table strings.Builder
	r.Write(&table)
	for _, want := range []string{"| tool 0x1 | 30.0 s | 2.0 s |", "| 67% | 83% |", "| 1.00× | 3.00× |", "| 1.00–1.00 | 0.12–75.00 |"} {
		if !strings.Contains(table.String(), want) {
			t.Errorf("no %q in\n%s", want, &table)
		}
	}
}

func TestADrawDoesNotDependOnTheOrderOfItsCandidates(t *testing.T) {
	places := strings.Fields("a b c d e f g h")
	first := Draw("list", places, 3)
	slices.Reverse(places)
	if len(first) != 3 || !slices.Equal(first, Draw("list", places, 3)) || slices.Equal(first, Draw("other", places, 3)) {
		t.Errorf("drew %v", first)
	}
}

func TestOneUndirectedTrialServesAProgramsTargets(t *testing.T) {
	a, b := &Program{}, &Program{}
	all := []Target{{a, "1"}, {b, "2"}, {a, "3"}}
	if off, on := trialFor(all[0], all, Off, 0), trialFor(all[0], all, "on", 0); off.places != "1 3" || on.places != "1" {
		t.Errorf("off has %q, and on %q", off.places, on.places)
	}
}
