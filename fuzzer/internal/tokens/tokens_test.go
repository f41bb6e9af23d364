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
		"cannot open the file": nil, "line %d": nil, "12FlateEncoder": nil,
	} {
		if got := tokensOf(s); !slices.Equal(got, want) {
			t.Errorf("%q gave %q", s, got)
		}
	}
	if got := wordsIn([]byte("\x00while\x00\x00X9\x00\x00typeof\x00")); !slices.Equal(got, []string{"while", "typeof"}) {
		t.Errorf("the heap gave %q", got)
	}
}

func TestAimGoesByDistanceAndThenByKind(t *testing.T) {
	d := New(&mutate.Mutator{}, nil)
	d.sources = []source{{0, "has run", name}, {1, "said", loose}, {1, "near", constant}, {1, "name", name}, {2, "far name", name}, {2, "too far", constant}}
	d.Aim([]int32{0, 1, 9}, 1, func(n cfg.Node) bool { return n == 0 })
	if got := fmt.Sprintf("%s", d.Near()); got != "[name near far name said]" {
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
	if got := fmt.Sprintf("%s", d.mutator.Tokens); got != "[[user] [user] [user] [user] [word]]" {
		t.Errorf("offered %s", got)
	}
}

func TestMessagesGiveWordsAndCodeGivesSamples(t *testing.T) {
	if got := wordsOf("no such trigger: %s"); !slices.Equal(got, []string{"no", "such", "trigger"}) {
		t.Errorf("the words are %q", got)
	}
	if got := partsOf("Gfx::lookupXObject(char const*)"); !slices.Equal(got, []string{"XObject", "xobject", "lookup", "Gfx", "gfx"}) {
		t.Errorf("the parts are %q", got)
	}
	for text, want := range map[string]string{"SELECT max(x) FROM %Q WHERE y=%d": "SELECT max(x) FROM a WHERE y=a", "cannot open the file": ""} {
		if got := sampleOf(text); got != want {
			t.Errorf("%q gave the sample %q", text, got)
		}
	}
}

func TestATokensNeighboursAreThoseOfItsTable(t *testing.T) {
	var n neighbours
	for i := range 100 {
		n.add(fmt.Sprint("word", i))
	}
	if got := n.around([]byte("word50")); len(got) != 2*reach+1 || string(got[0]) != fmt.Sprint("word", 50-reach) || n.around([]byte("other")) != nil {
		t.Errorf("got %s", got)
	}
}

func TestANameWithItsOwnerComesFirst(t *testing.T) {
	d := New(&mutate.Mutator{}, nil)
	d.sources = []source{{1, "c", name}, {1, "concat", name}, {1, "table.concat", name}}
	d.Aim([]int32{0, 1}, 1, func(cfg.Node) bool { return false })
	if got := fmt.Sprintf("%s", d.Near()); got != "[table.concat concat c]" {
		t.Errorf("offered %s", got)
	}
}

func TestABlockUsesItsOwnStrings(t *testing.T) {
	d := New(&mutate.Mutator{Rand: mutate.NewRand(1)}, nil)
	d.sources = []source{{1, "one", constant}, {2, "two", constant}, {2, "named", name}, {3, "three", constant}}
	d.allowed = func(cfg.Node) bool { return true }
	d.reader = &reader{}
	d.addSources(0)
	if got := fmt.Sprintf("%s", d.UsedBy([]cfg.Node{3, 2})); got != "[three two]" {
		t.Errorf("they use %s", got)
	}
}

func TestKeywordsAreWordsInOneCase(t *testing.T) {
	d := New(&mutate.Mutator{Rand: mutate.NewRand(1)}, nil)
	d.addGeneral(false, "while", "a.b", "camelCase", "SELECT", "x", "last")
	if got := fmt.Sprintf("%s", d.Keywords(2)); got != "[while SELECT]" {
		t.Errorf("got %s", got)
	}
}
