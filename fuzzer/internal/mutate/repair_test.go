package mutate

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func madeBy(edits []Edit, text string) (made []string) {
	for _, e := range edits {
		made = append(made, string(e.Apply(make([]byte, 0, 1<<16), []byte(text))))
	}
	return made
}

func TestTokensAroundAPlace(t *testing.T) {
	const text = "if (name) \n stop"
	for at, want := range map[int][2]string{0: {"", "if"}, 3: {"if", "("}, 6: {"name", ")"}, 11: {")", "stop"}, len(text): {"stop", ""}} {
		last, next := TokensAround([]byte(text), at)
		if got := [2]string{text[last.Start:last.End], text[next.Start:next.End]}; got != want {
			t.Errorf("at %d: got %q, want %q", at, got, want)
		}
	}
}

func TestBlankingKeepsTheLines(t *testing.T) {
	if got := madeBy([]Edit{Blanked([]byte("a b\nc;"), 2)}, "a b\nc;")[0]; got != "a  \n  " {
		t.Errorf("got %q", got)
	}
}

func TestEchoesRepeatOnceAndOften(t *testing.T) {
	made := madeBy(Echoes([]byte("x = [1];"), Span{4, 5}), "x = [1];")
	for _, want := range []string{"x = [1]; x = [1];", "x = " + strings.Repeat("[ ", 300) + "[1];"} {
		if !slices.Contains(made, want) {
			t.Errorf("never made %.40q", want)
		}
	}
}

func TestDelaysPutBackWhatAChangeHasReplaced(t *testing.T) {
	got := madeBy(Delays([]byte("aXd"), []byte("abcd"), 8), "aXd")
	if want := []string{"abXd", "abcXd", "abcdXd"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRepairsStayInsideAnyText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := []byte(rapid.StringMatching(`[a "'(\n]{0,12}`).Draw(t, "text"))
		last, next := TokensAround(text, rapid.IntRange(0, len(text)).Draw(t, "at"))
		for _, e := range slices.Concat(Repairs(last), Repairs(next), Echoes(text, last)) {
			if e.At < 0 || e.Size < 0 || e.At+e.Size > len(text) {
				t.Fatalf("%+v is outside %q", e, text)
			}
		}
	})
}

func TestAHugeWordIsNotEchoed(t *testing.T) {
	word := []byte(strings.Repeat("a", 1<<20))
	if edits := Echoes(word, Span{0, len(word)}); len(edits) > 0 {
		t.Errorf("%d edits", len(edits))
	}
}
