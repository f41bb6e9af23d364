package mutate

import (
	"slices"
	"testing"
)

func TestSequelsGoOnFromASmallChange(t *testing.T) {
	text := []byte("a &#ho; b")
	var got []string
	for _, edit := range Sequels(text, Span{3, 4}) {
		got = append(got, string(edit.Apply(make([]byte, 0, 16), text)))
	}
	for _, want := range []string{"a &#1; b", "a &#; b", "a &#xho; b", "a &#;o; b", `a &#ho "a"; b`} {
		if !slices.Contains(got, want) {
			t.Errorf("no %q", want)
		}
	}
	if atEnd, large := Sequels(text, Span{8, 9}), Sequels(make([]byte, 99), Span{0, 50}); len(atEnd) != len(sequelBytes)+len(sequelTokens) || large != nil {
		t.Errorf("%d at the end, and %d after a large change", len(atEnd), len(large))
	}
}

func TestRejoiningsGiveAFindTheRestOfAValidText(t *testing.T) {
	text, valid := []byte(`<!E e SYSTEM "a")`), []byte(`<!E e "x"><a>&e;</a>`)
	isWhole := func(e Edit) bool { return string(e.Apply(make([]byte, 0, 64), text)) == `<!E e SYSTEM "a"><a>&e;</a>` }
	if !slices.ContainsFunc(Rejoinings(text, Span{12, 16}, valid), isWhole) {
		t.Error("none makes it whole")
	}
}
