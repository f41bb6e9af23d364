package tokens

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
)

func TestWhichStringsAreTokens(t *testing.T) {
	for s, want := range map[string][]string{
		"<!DOCTYPE": {"<!DOCTYPE"}, "Array.isArray": {"isArray", "Array.isArray"}, "a.b": {"a.b"},
		"cannot open the file": nil, "line %d": nil,
	} {
		if got := tokensOf(s); !slices.Equal(got, want) {
			t.Errorf("%q gave %q", s, got)
		}
	}
	if got := wordsIn([]byte("\x00while\x00\x00X9\x00\x00typeof\x00")); !slices.Equal(got, []string{"while", "typeof"}) {
		t.Errorf("the heap gave %q", got)
	}
}

func TestAimPutsNamesBeforeNearStrings(t *testing.T) {
	d := New(&mutate.Mutator{}, nil)
	d.sources = []source{{0, "has run", true}, {1, "near", false}, {2, "name", true}, {2, "too far", false}}
	d.Aim([]int32{0, 1, 9}, 1, func(n cfg.Node) bool { return n == 0 })
	if got := fmt.Sprintf("%s", d.mutator.Tokens); got != "[[name near]]" {
		t.Errorf("offered %s", got)
	}
}

func TestLearnsEachWordOnceAndOnlyAfterGathering(t *testing.T) {
	d := New(&mutate.Mutator{}, [][]byte{[]byte("user")})
	d.Learn([]byte("early"))
	d.gathered = true
	for _, word := range []string{"word", "word", "x"} {
		d.Learn([]byte(word))
	}
	if got := fmt.Sprintf("%s", d.mutator.Tokens); got != "[[user] [user] [word]]" {
		t.Errorf("offered %s", got)
	}
}
