package sequence

import (
	"bytes"
	"math"
	"reflect"
	"testing"
)

var anyShape = Shape{Most: math.MaxInt, PartSize: math.MaxInt, Size: 1 << 30}

func parts(texts ...string) (all [][]byte) {
	for _, text := range texts {
		all = append(all, []byte(text))
	}
	return all
}

func TestTheStoredFormIsAFLNets(t *testing.T) {
	const stored = "\x02\x00\x00\x00hi\x00\x00\x00\x00\x01\x00\x00\x00!"
	if got := Join(parts("hi", "", "!")...); string(got) != stored {
		t.Errorf("got %q", got)
	}
	whole, rest := Split([]byte(stored[:len(stored)-1]), 9)
	if !reflect.DeepEqual(whole, parts("hi", "")) || string(rest) != "\x01\x00\x00\x00" {
		t.Errorf("a truncated one gives %q and %q", whole, rest)
	}
}

func TestAShapeCutsAndFills(t *testing.T) {
	marked := Marked(parts("first", "second", "third")...)
	for shape, want := range map[Shape][][]byte{
		{Most: 2, PartSize: 99, Size: 99}:           parts("first", "second"),
		{Least: 4, Most: 4, PartSize: 99, Size: 99}: parts("first", "second", "third", ""),
		{Most: 9, PartSize: 3, Size: 99}:            parts("fir", "sec", "thi"),
		{Most: 9, PartSize: 99, Size: 15}:           parts("first", "se"),
		{Least: 3, Most: 3, PartSize: 99, Size: 15}: parts("fir", "", ""),
	} {
		if got := shape.AppendStored([]byte("x"), marked); string(got) != "x"+string(Join(want...)) {
			t.Errorf("%+v gives %q", shape, got)
		}
	}
}

func FuzzAnyPartsSurviveTheMarkedForm(f *testing.F) {
	f.Add([]byte("a"+Mark+"b"), []byte(escaped))
	f.Add([]byte(lead[:2]), []byte(lead[2:]+"\x1e"))
	f.Add([]byte(lead), []byte{})
	f.Fuzz(func(t *testing.T, first, second []byte) {
		marked := Marked(first, second)
		if got := anyShape.AppendStored(nil, marked); !bytes.Equal(got, Join(first, second)) || len(AppendSpans(nil, marked)) != 2 {
			t.Errorf("got %q", got)
		}
	})
}

func FuzzAnyBytesAreASequence(f *testing.F) {
	f.Add([]byte("a long part" + Mark + Mark + escaped + Mark + "more"))
	f.Add([]byte("\x01\x00\x00\x00a\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		whole, rest := Split(data, math.MaxInt)
		if !bytes.Equal(append(Join(whole...), rest...), data) {
			t.Errorf("it splits into %q and %q", whole, rest)
		}
		shape := Shape{Least: 2, Most: 3, PartSize: 8, Size: 22}
		stored := shape.AppendStored(nil, data)
		whole, rest = Split(stored, shape.Most)
		if len(whole) < shape.Least || len(rest) > 0 || len(stored) > shape.Size {
			t.Errorf("as a marked one it gives %q", stored)
		}
	})
}
