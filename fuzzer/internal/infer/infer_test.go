package infer

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/internal/abi"
)

// function is a program with one comparison. It returns nil for an input that does not get there.
type function struct {
	compares func(input []byte) *abi.Compare
	runs     int
	passed   []byte
}

func (f *function) Probe(_ []uint32, input []byte, edits []mutate.Edit) ([][]abi.Compare, error) {
	logs := make([][]abi.Compare, len(edits))
	for i, edit := range edits {
		changed := edit.Apply(make([]byte, 0, 4096), input)
		f.runs++
		if c := f.compares(changed); c != nil {
			logs[i] = []abi.Compare{*c}
			if c.A == c.B && f.passed == nil {
				f.passed = changed
			}
		}
	}
	return logs, nil
}

func (f *function) Settle([]byte) error { return nil }

func numbers(a, b uint32) *abi.Compare {
	c := &abi.Compare{Size: 4}
	binary.LittleEndian.PutUint32(c.A[:], a)
	binary.LittleEndian.PutUint32(c.B[:], b)
	return c
}

func texts(a []byte, b string) *abi.Compare {
	c := &abi.Compare{}
	copy(c.A[:len(b)], a)
	copy(c.B[:], b)
	return c
}

func padded(in []byte) []byte       { return slices.Concat(in, make([]byte, 64)) }
func word(in []byte, at int) uint32 { return binary.LittleEndian.Uint32(padded(in)[at:]) }
func half(in []byte, at int) uint32 { return uint32(binary.BigEndian.Uint16(padded(in)[at:])) }

func decimal(in []byte) uint32 {
	var value uint32
	_, _ = fmt.Sscanf(string(in), "size=%d", &value)
	return value
}

func TestComputedOperandsAreSolved(t *testing.T) {
	data := strings.Repeat("\x01\x82\x03\x94", 50)
	for name, c := range map[string]struct {
		seed     string
		mostRuns int
		compares func([]byte) *abi.Compare
	}{
		"a sum of products": {data, 200, func(in []byte) *abi.Compare { return numbers(word(in, 40)*3+word(in, 44)*5, 308640) }},
		"behind a check on one of its fields": {data, 200, func(in []byte) *abi.Compare {
			if word(in, 40) != word([]byte(data), 40) {
				return nil
			}
			return numbers(word(in, 100)*1237+word(in, 40)>>3, 42760922)
		}},
		"a product of two fields": {data, 150, func(in []byte) *abi.Compare { return numbers(half(in, 8)*half(in, 10), 0x182*4242) }},
		"packed bits": {data, 150, func(in []byte) *abi.Compare {
			return numbers(half(in, 7)>>3&0x3ff|uint32(padded(in)[90]&0xf0)<<8, 0xa2b7)
		}},
		"a CRC":        {data, 400, func(in []byte) *abi.Compare { return numbers(crc32.ChecksumIEEE(padded(in)[10:30]), 0xfeedface) }},
		"a square":     {data, 150, func(in []byte) *abi.Compare { return numbers(half(in, 4)*half(in, 4), 31337*31337) }},
		"a quotient":   {data, 150, func(in []byte) *abi.Compare { return numbers(word(in, 4)/1000, 777777) }},
		"both sides":   {data, 200, func(in []byte) *abi.Compare { return numbers(word(in, 4)^0x5a5a5a5a, word(in, 60)+99) }},
		"the length":   {data, 80, func(in []byte) *abi.Compare { return numbers(uint32(len(in))-12, 1000) }},
		"past the end": {"ab", 150, func(in []byte) *abi.Compare { return numbers(word(in, 8)*7, 0x12345678) }},
		"text, scaled": {"size=12;", 100, func(in []byte) *abi.Compare { return numbers(decimal(in)*24+7, 987654*24+7) }},
		"text, squared": {"size=12;", 150, func(in []byte) *abi.Compare {
			if decimal(in) > 0xffff {
				return nil
			}
			return numbers(decimal(in)*decimal(in), 4321*4321)
		}},
		"hex": {"00000000", 1500, func(in []byte) *abi.Compare {
			value, err := strconv.ParseUint(string(padded(in)[:8]), 16, 32)
			if err != nil {
				return nil
			}
			return numbers(uint32(value)^0x1111, 0xdeadbeef)
		}},
		"base64": {strings.Repeat("A", 32), 4000, func(in []byte) *abi.Compare {
			plain, _ := base64.StdEncoding.DecodeString(string(in))
			return texts(plain, "open the door now!")
		}},
		"a table that knows few values, and past the end": {"zz0", 1500, func(in []byte) *abi.Compare {
			var value uint32
			for _, b := range padded(in)[:6] {
				value = value<<4 | uint32(strings.IndexByte("0QWERTY", b)+1)
			}
			return numbers(value, 0x234567)
		}},
		"a string under a key": {data, 250, func(in []byte) *abi.Compare {
			return texts(bytes.Map(func(r rune) rune { return r ^ 0x21 }, []byte{in[3] & 0x7f, in[4] & 0x7f, in[5] & 0x7f}), "key")
		}},
	} {
		f := &function{compares: c.compares}
		q := &Question{Seen: *c.compares([]byte(c.seed)), Wanted: []uint64{0}, Thorough: true}
		in := Inquiry{Program: f, Rand: mutate.NewRand(1), Input: []byte(c.seed), Text: mutate.IsText([]byte(c.seed))}
		if err := in.Solve([]*Question{q}); err != nil || f.passed == nil || f.runs > c.mostRuns || !q.Varies {
			t.Errorf("%s: passed with %.20q in %d runs, from the bytes %v; %v", name, f.passed, f.runs, q.Bytes, err)
		}
	}
}

func TestTheBytesOfAnOperandAreFoundInALongInput(t *testing.T) {
	f := &function{compares: func(in []byte) *abi.Compare { return numbers(half(in, 1234)+uint32(in[3000]), 1) }}
	q := &Question{Seen: *numbers(0, 1)}
	in := Inquiry{Program: f, Rand: mutate.NewRand(1), Input: make([]byte, 4000)}
	if err := in.FindBytes([]*Question{q}); err != nil || !slices.Equal(q.Bytes, []int{1234, 1235, 3000}) || f.runs > 100 {
		t.Errorf("found %v in %d runs; %v", q.Bytes, f.runs, err)
	}
}

func TestAnOperandThatNeverVariesCostsFewRuns(t *testing.T) {
	f := &function{compares: func([]byte) *abi.Compare { return numbers(0, 1) }}
	q := &Question{Seen: *numbers(0, 1), Wanted: []uint64{0}, Thorough: true}
	in := Inquiry{Program: f, Rand: mutate.NewRand(1), Input: make([]byte, 4000)}
	if err := in.Solve([]*Question{q}); err != nil || q.Varies || f.runs > firstPieces+1 {
		t.Errorf("it varies: %v, after %d runs; %v", q.Varies, f.runs, err)
	}
}
