package mutate

import (
	"bytes"
	"fmt"
	"testing"
)

func TestANewPairHasTheFormOfItsSibling(t *testing.T) {
	for text, want := range map[string]string{
		"<<\n/Length 34\n>>":     "<<\n/New 34\n/Length 34\n>>",
		"<</Root 1 0 R/Size 7>>": "<</New 1 0 R /Root 1 0 R/Size 7>>",
		`<a href="x">`:           `<a New="x" href="x">`,
		`{"a": [1, 2]}`:          `{"New": [1, 2],"a": [1, 2]}`,
		"get?a=1&b=2":            "get?New=1&a=1&b=2",
		"Host: here\n":           "New: here\nHost: here\n",
	} {
		data := []byte(text)
		pairs := Pairs(data)
		if got := pairs[0].Sibling(data, []byte("New"), Values(data, pairs)[0]).Apply(make([]byte, 0, 99), data); string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if pairs := Pairs([]byte("if a == b </c > x::y z=")); len(pairs) > 0 {
		t.Errorf("found %v", pairs)
	}
}

func TestEachListAndEachKindOfValueCountsOnce(t *testing.T) {
	text := []byte("<< /A /x /B /y /C 1 0 R /D 2 0 R /E 5 >> obj << /F << /G [1] >> >>")
	pairs, keys := Pairs(text), ""
	for _, p := range Firsts(text, pairs) {
		keys += string(text[p.Key.Start:p.Key.End])
	}
	if values := fmt.Sprintf("%q", Values(text, pairs)); keys != "AFG" || values != `["/x" "1 0 R" "5" "<< /G [1] >>" "[1]" "2 0 R"]` {
		t.Errorf("the lists start at %s, and the values are %s", keys, values)
	}
}

func FuzzPairs(f *testing.F) {
	f.Add([]byte(`<< /A 1 0 R /B << /C /D >> >> {"a": 1, b="c"} /E /`))
	f.Fuzz(func(t *testing.T, text []byte) {
		pairs := Pairs(text)
		for _, p := range Firsts(text, pairs) {
			for _, value := range Values(text, pairs) {
				if edit := p.Sibling(text, []byte("k"), value); edit.At > len(text) || !bytes.Contains(edit.With, value) {
					t.Fatalf("got %+v", edit)
				}
			}
		}
	})
}
