package mutate

import (
	"slices"
	"testing"
)

func TestChunksFillAnInputExactly(t *testing.T) {
	data := []byte("HEAD" + "a\x03one" + "b\x06x\x04four" + "c\x03two")
	lists := Tilings(data)
	if len(lists) != 1 {
		t.Fatalf("got %v", lists)
	}
	var places []int
	for _, f := range lists[0].WithNested(data) {
		places = append(places, f.At)
	}
	if want := []int{5, 10, 18, 12}; !slices.Equal(places, want) {
		t.Errorf("the lengths are at %v, want %v", places, want)
	}
	if lists := Tilings(append(data, '!')); len(lists) > 0 {
		t.Errorf("with a byte to spare: %v", lists)
	}
}
