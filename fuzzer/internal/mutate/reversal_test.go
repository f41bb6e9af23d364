package mutate

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"
)

func TestAllReversalsTogetherGiveTheEarlierText(t *testing.T) {
	texts := rapid.SliceOfN(rapid.ByteRange('a', 'c'), 0, 80)
	rapid.Check(t, func(t *rapid.T) {
		text, earlier := texts.Draw(t, "text"), texts.Draw(t, "earlier")
		if got := ApplyAll(make([]byte, 0, 200), text, TextReversals(text, earlier, 200)); !bytes.Equal(got, earlier) {
			t.Fatalf("got %q", got)
		}
	})
	if edits := TextReversals([]byte("one, 2, three, four"), []byte("one, two, three, 4"), 9); len(edits) != 2 {
		t.Errorf("two changes give %+v", edits)
	}
}
