package mutate

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"
)

// boxed has an offset to its end mark, and a box that holds a box.
const boxed = "\x0b\x00" + "\x07\x00" + "\x00\x03abc" + "xy" + "END"

var boxedLayout = Layout{{At: 0, Size: 2, Unit: 1}, {At: 2, Size: 2, Start: 4, Unit: 1}, {At: 4, Size: 2, Big: true, Start: 6, Unit: 1}}

func TestFieldsFollowAChangeOfSize(t *testing.T) {
	for want, edit := range map[string]Edit{
		"\x0d\x00\x09\x00\x00\x05abc++xyEND": {At: 9, With: []byte("++")},
		"\x0d\x00\x09\x00\x00\x03abcx++yEND": {At: 10, With: []byte("++")},
		"\x09\x00\x05\x00\x00\x01cxyEND":     {At: 6, Size: 2},
		"\x0b\x00\x07\x00\x00\x03abcxyE+ND":  {At: 12, With: []byte("+")},
	} {
		if got := boxedLayout.Apply(make([]byte, 0, 64), []byte(boxed), edit); string(got) != want {
			t.Errorf("%+v gave %q, want %q", edit, got, want)
		}
	}
}

func TestANewLengthMeansAChangeOfSize(t *testing.T) {
	resize, ok := boxedLayout.Meaning([]byte(boxed), Edit{At: 5, Size: 1, With: []byte{5}})
	if got := boxedLayout.Apply(make([]byte, 0, 64), []byte(boxed), resize); !ok || string(got) != "\x0d\x00\x09\x00\x00\x05abc\x00\x00xyEND" {
		t.Errorf("got %q, %v", got, ok)
	}
	if _, ok := boxedLayout.Meaning([]byte(boxed), Edit{At: 7, Size: 1, With: []byte{5}}); ok {
		t.Error("a change of a plain byte means no more than itself")
	}
}

func TestManyMutantsOfAnotherSizeKeepTheirLayout(t *testing.T) {
	m := Mutator{Rand: NewRand(1), Other: func() []byte { return []byte(boxed) }}
	valid := func(layout Layout) (count int) {
		for range 4000 {
			got := m.Havoc(make([]byte, 0, 256), &Parent{Data: []byte(boxed), Layout: layout})
			if end := len(got) - len("END"); len(got) > len(boxed) && bytes.HasSuffix(got, []byte("END")) &&
				int(binary.LittleEndian.Uint16(got)) == end && int(binary.LittleEndian.Uint16(got[2:])) == end-4 {
				count++
			}
		}
		return count
	}
	if with, without := valid(boxedLayout), valid(nil); with < 100 || without > 5 {
		t.Errorf("%d longer mutants are valid with the layout, and %d without", with, without)
	}
}

func TestRecordsAreRecognised(t *testing.T) {
	data := []byte("\x03\x00" + "\x01\x01\x03\x00\x09" + "\x02\x01\x03\x00\x11" + "\x06\x01\x03\x00\x42")
	count := Field{At: 0, Size: 2, Start: 2, Unit: 5}
	if numbers := SmallNumbers(data); !slices.ContainsFunc(numbers, func(f Field) bool { return slices.Contains(f.Readings(data), count) }) {
		t.Errorf("no reading of %v is a count of records", numbers)
	}
}

func FuzzLayout(f *testing.F) {
	f.Add([]byte(boxed), uint64(1))
	f.Fuzz(func(t *testing.T, data []byte, seed uint64) {
		var layout Layout
		r := NewRand(seed)
		for _, number := range SmallNumbers(data) {
			if readings := number.Readings(data); len(readings) > 0 {
				layout = layout.With(Layout{readings[r.Below(len(readings))]})
			}
		}
		m := Mutator{Rand: r, Syntax: true, Other: func() []byte { return data }}
		for range 200 {
			got := m.Havoc(make([]byte, 0, len(data)+64), &Parent{Data: data, Layout: layout, Text: r.OneIn(2), Hot: []int{r.Below(99)}})
			for _, field := range layout.Inherited(data, got) {
				if field.At < 0 || field.At+field.Size > len(got) || field.Start < 0 {
					t.Fatalf("%+v lies outside %q", field, got)
				}
			}
		}
	})
}

func TestARegionIsFramedAnew(t *testing.T) {
	valid, spoilt := []byte("\x02abEND"), []byte("\xffabcde")
	var got []string
	for _, edit := range (Layout{{Size: 1, Start: 1, Unit: 1}}).Reframings(spoilt, valid) {
		got = append(got, string(edit.Apply(make([]byte, 0, 64), spoilt)))
	}
	if !slices.Equal(got, []string{"\x03abcEND", "\x04abcdEND", "\x05abcdeEND"}) {
		t.Errorf("got %q", got)
	}
}
