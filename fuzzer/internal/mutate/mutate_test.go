package mutate

import (
	"slices"
	"strings"
	"testing"
)

func TestNumberEncodings(t *testing.T) {
	for input, want := range map[string]string{
		"..\x34\x12\x00\x00": "..\xcd\xab\x00\x00", "..\x12\x34": "..\xab\xcd", "n=4660;": "n=43981;",
		"n=004660;": "n=043981;", "#1234 ": "#abcd ",
	} {
		var got []string
		f := NewFinder(NewRand(1), []byte(input))
		f.Number(0x1234, 0xabcd, 4, func(e Edit) { got = append(got, string(e.Apply(make([]byte, 0, 64), f.Input))) })
		if !slices.Contains(got, want) {
			t.Errorf("%q gave %q, not %q", input, got, want)
		}
	}
}

func TestTextInAnyCase(t *testing.T) {
	var got []string
	f, pad := NewFinder(NewRand(1), []byte("<NAME x>")), strings.Repeat("\x00", 32)
	f.Text([]byte("name" + pad)[:32], []byte("section" + pad)[:32], 0,
		func(e Edit) { got = append(got, string(e.Apply(make([]byte, 0, 64), f.Input))) })
	if !slices.Contains(got, "<section x>") {
		t.Errorf("got %q", got)
	}
}

func TestHavocStaysInItsBuffer(t *testing.T) {
	other := []byte("{\"a\": [12, b]}")
	m := Mutator{Rand: NewRand(1), Tokens: [][][]byte{{[]byte("token")}}, Other: func() []byte { return other }}
	input, buffer := []byte{}, make([]byte, 41)
	if allocations := testing.AllocsPerRun(200000, func() {
		changed := m.Havoc(buffer[:0:40], &Parent{Data: input, Text: m.OneIn(2)})
		if buffer[40] != 0 || len(changed) > 0 && &changed[0] != &buffer[0] {
			t.Fatal("it left its buffer")
		}
		input, other = append(input[:0], changed...), other[:m.Below(cap(other))]
	}); allocations > 0 {
		t.Errorf("%v allocations for each input", allocations)
	}
}

func TestNeighboursChangePlaces(t *testing.T) {
	m := Mutator{Rand: NewRand(1)}
	wanted := map[string]bool{"makelenddrop": true, "dropmakelend": true, "lendmakedrop": true}
	for range 20_000 {
		m.begin(make([]byte, 0, 16), &Parent{Data: []byte("makedroplend")})
		m.swap()
		delete(wanted, string(m.data))
	}
	if len(wanted) > 0 {
		t.Errorf("never made %v", wanted)
	}
}
