package mutate

import (
	"strings"
	"testing"

	"github.com/sieverw/sieverw/internal/base/sequence"
)

// marked takes parts with bars between them, and barred is its reverse.
func marked(parts string) []byte { return []byte(strings.ReplaceAll(parts, "|", sequence.Mark)) }
func barred(input []byte) string { return strings.ReplaceAll(string(input), sequence.Mark, "|") }

func mutantsOf(parts Parts, input string) map[string]bool {
	m := Mutator{Rand: NewRand(1), Parts: parts, Other: func() []byte { return marked("MAIL|DATA") }}
	mutants := map[string]bool{}
	for range 20_000 {
		mutants[barred(m.Havoc(make([]byte, 0, 256), &Parent{Data: marked(input), Text: true}))] = true
	}
	return mutants
}

func TestWholeMessagesAreMoved(t *testing.T) {
	mutants := mutantsOf(Session, "USER|PASS|QUIT")
	for how, want := range map[string]string{
		"dropped": "USER|QUIT", "repeated": "USER|PASS|PASS|PASS|QUIT", "inserted": "USER|MAIL|PASS|QUIT",
		"spliced": "USER|MAIL|DATA", "divided": "USER|PA|SS|QUIT", "changed within": "USER|PASS|QUI",
	} {
		if !mutants[want] {
			t.Errorf("none is %s, as in %s", how, want)
		}
	}
}

func TestOfFixedPartsOneChangesAtATime(t *testing.T) {
	var changed [3]int
	for mutant := range mutantsOf(2, "name|value|file") {
		switch {
		case strings.HasSuffix(mutant, "|value|file"):
			changed[0]++
		case strings.HasPrefix(mutant, "name|") && strings.HasSuffix(mutant, "|file"):
			changed[1]++
		case strings.HasPrefix(mutant, "name|value|"):
			changed[2]++
		case len(mutant) < 240: // a longer one may have met the end of its buffer
			t.Fatalf("got %q", mutant)
		}
	}
	if min(changed[0], changed[1], changed[2]) < 1000 {
		t.Errorf("the parts have %v mutants", changed)
	}
}

func TestEditsKnowTheParts(t *testing.T) {
	input := marked("ab|cd|ef")
	var got []string
	edits := append(Removals(input, false), Removals(input, true)...)
	for _, e := range append(edits, Edit{At: 1, Size: 2}.InPart(input), Edit{At: 0, Size: 1}.InPart(input)) {
		got = append(got, barred(e.Apply(make([]byte, 0, 64), input)))
	}
	if want := "cd|ef ab|ef ab|cd a|cd|ef b|cd|ef"; strings.Join(got, " ") != want {
		t.Errorf("got %q", got)
	}
}
