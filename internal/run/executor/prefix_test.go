package executor

import (
	"bytes"
	"testing"

	"github.com/sieverw/sieverw/internal/base/sequence"
)

// messages takes them with bars between.
func messages(barred string) []byte {
	if barred == "" {
		return nil
	}
	return sequence.Join(bytes.Split([]byte(barred), []byte("|"))...)
}

func TestACommonPrefixHasOnlyWholeMessages(t *testing.T) {
	b := newBatch(make([]byte, 1024), 64)
	for _, input := range []string{"USER|PASS|LIST", "USER|PASS|LISP|QUIT", "USER|PASS|LIST|QUIT"} {
		b.commit(len(append(b.buffer(), messages(input)...)))
	}
	if got := b.commonPrefix(); !bytes.Equal(got, messages("USER|PASS")) {
		t.Errorf("got %q", got)
	}
}

func TestThePrefixThatSavesMostIsChosen(t *testing.T) {
	for _, c := range []struct {
		taken, refused string
		runs           map[string]int
		want           string
	}{
		{runs: map[string]int{"a|b": 200, "a|c": 56}, want: "a|b"},
		{runs: map[string]int{"a|b": 90, "a|c": 90, "a|d": 76}, want: "a"},
		{refused: "a|b", runs: map[string]int{"a|b": 200, "a|c": 56}, want: "a"},
		{taken: "a", runs: map[string]int{"a|b": 150, "a|c": 106}}, // the gain is too small
		{runs: map[string]int{"a": 20, "": 236}},                   // it serves too few
	} {
		p := prefixes{taken: messages(c.taken)}
		p.add(nil, 0)
		p.refused[string(messages(c.refused))] = true
		for common, runs := range c.runs {
			p.add(messages(common), runs)
		}
		if !bytes.Equal(p.wanted, messages(c.want)) {
			t.Errorf("%+v: got %q", c, p.wanted)
		}
	}
}
