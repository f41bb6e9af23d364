package mutate

import (
	"bytes"
	"slices"
	"testing"
)

func TestAnEditOfATagStandsForANewChunk(t *testing.T) {
	const file = "RIFF\x0b\x00\x00\x00DATA\x03\x00\x00\x00abc"
	const want = "RIFF\x16\x00\x00\x00ALPH\x03\x00\x00\x00abcDATA\x03\x00\x00\x00abc"
	layout := Layout{{At: 4, Size: 4, Start: 8, Unit: 1}, {At: 12, Size: 4, Start: 16, Unit: 1}}
	insertions := layout.NewChunks([]byte(file), Edit{8, 4, []byte("ALPH")})
	if len(insertions) != 1 {
		t.Fatalf("the insertions are %v", insertions)
	}
	got := layout.Apply(make([]byte, 0, 64), []byte(file), insertions[0])
	if string(got) != want {
		t.Fatalf("got %q", got)
	}
	var places []int
	for _, f := range layout.Inherited([]byte(file), got) {
		places = append(places, f.At)
	}
	slices.Sort(places)
	if !slices.Equal(places, []int{4, 12, 23}) {
		t.Errorf("it has lengths at %v", places)
	}
	if others := layout.NewChunks([]byte(file), Edit{16, 2, []byte("xy")}); len(others) > 0 {
		t.Errorf("an edit of the region stands for %v", others)
	}
}

func TestEncodingsHaveTheirMarkAndKeepToTheBuffer(t *testing.T) {
	for i, want := range []string{"\xff\xfea\x00\xe9\x00", "\xfe\xff\x00a\x00\xe9"} {
		if got := Encodings[i].Append(make([]byte, 0, 7), []byte("aéz")); string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOwnerIsTheWordBeforeAMark(t *testing.T) {
	text := []byte("x = table.concat(t)")
	if owner, none := Owner(text, Span{10, 16}), Owner(text, Span{17, 18}); string(owner) != "table" || none != nil {
		t.Errorf("got %q and %q", owner, none)
	}
}

func TestOneChunkLeadsToTheOthersOfItsList(t *testing.T) {
	file, want := []byte("\xff\xd8"), []int{}
	for _, size := range []int{16, 67, 17, 31} {
		want = append(want, len(file)+2)
		file = append(append(file, 0xff, 0xdb, 0, byte(size)), bytes.Repeat([]byte{0x7f}, size-2)...)
	}
	var places []int
	for _, f := range (Layout{{At: want[1], Size: 2, Big: true, Start: want[1], Unit: 1}}).WithChains(file) {
		places = append(places, f.At)
	}
	slices.Sort(places)
	if !slices.Equal(places, want) {
		t.Errorf("it has lengths at %v, want %v", places, want)
	}
	if got := (Layout{{Size: 2, Start: 2, Unit: 1}}).WithChains(bytes.Repeat([]byte{1, 0, 9}, 20)); len(got) != 1 {
		t.Errorf("a table of small numbers gives %v", got)
	}
}
