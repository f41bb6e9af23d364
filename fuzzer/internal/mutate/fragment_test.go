package mutate

import "testing"

func TestFragmentsAreWholeTokensAndGroups(t *testing.T) {
	for _, c := range []struct {
		text  string
		items int
		until byte
		want  string
	}{
		{"sum(a, [b]) + 1", 2, 0, "sum(a, [b])"}, {"a + b) * c", 9, 0, "a + b"}, {`"x,)" y, z`, 9, ',', `"x,)" y`},
		{"f(a, b", 9, 0, "f"}, {"it's", 2, 0, "it'"},
	} {
		if got := c.text[:fragmentEnd([]byte(c.text), 0, c.items, c.until)]; got != c.want {
			t.Errorf("%q gave %q, want %q", c.text, got, c.want)
		}
	}
}

func TestFragmentsReplaceEachOther(t *testing.T) {
	m := Mutator{
		Rand: NewRand(1), Syntax: true, Tokens: [][][]byte{{[]byte("upper")}},
		Other: func() []byte { return []byte("x = max(1, [2, 3]);") }, Samples: [][]byte{[]byte("if (y > 0) stop;")},
	}
	wanted := map[string]bool{"print(a, [2, 3]);": true, "print(upper(a), b);": true, "print(y > 0);": true, "print(a, upper, b);": true}
	for range 200_000 {
		delete(wanted, string(m.Havoc(make([]byte, 0, 256), &Parent{Data: []byte("print(a, b);"), Text: true})))
	}
	if len(wanted) > 0 {
		t.Errorf("never made %v", wanted)
	}
}

func TestWordsAroundADifference(t *testing.T) {
	text := []byte("let total = sum(a);")
	words := Words(text, Difference([]byte("let total = sqr(a);"), text))
	if len(words) != 1 || string(text[words[0].Start:words[0].End]) != "sum" {
		t.Fatalf("got %v", words)
	}
	if before, after := Context(text, words[0]); string(before) != "=" || string(after) != "(" {
		t.Errorf("it stands between %q and %q", before, after)
	}
}
