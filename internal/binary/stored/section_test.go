package stored

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
)

const original = "the original"

func sample() *Module {
	const page = abi.PageSize
	return &Module{
		Module: cfg.Module{
			Name:    "program",
			Funcs:   []cfg.Function{{Name: "main", Addr: 16, Size: 3, End: 2}},
			Blocks:  []cfg.Block{{Addr: 16, Size: 2, Succs: []cfg.BlockID{1}}, {Addr: 18, Size: 1, Exit: cfg.Return}},
			Exports: map[string]cfg.BlockID{"main": 0},
		},
		Header: abi.Header{
			State: page, Caches: page + 64, Counters: 2 * page, Stubs: 3 * page, StateEnd: 4 * page,
			Addr: 4 * page, Copy: 5 * page, End: 6 * page,
		},
		Size:     uint64(len(original)),
		Undo:     []Bytes{{At: 4, Data: []byte("original")}},
		Copies:   []uint32{16, 32},
		Warnings: []string{"beware"},
	}
}

// fileOf puts the section at the end of a file, where it is found in either format.
func fileOf(m *Module, version uint32) []byte {
	c := codec{version: version}
	m.code(&c)
	return append([]byte("the REWRITES"), seal(c.data, version)...)
}

func TestEachFormatRoundTrips(t *testing.T) {
	for version := uint32(1); version <= Version; version++ {
		want := sample()
		file := fileOf(want, version)
		want.Version = version
		if version == 1 {
			want.Warnings = nil
		}
		got, err := Decode(file)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("format %d: got %+v, %v", version, got, err)
		}
		if recovered := string(got.Original(file)); recovered != original {
			t.Errorf("format %d gives back %q", version, recovered)
		}
	}
}

func TestBadSections(t *testing.T) {
	wrong := sample()
	wrong.Blocks[0].Succs[0] = 2
	for want, file := range map[string][]byte{
		"was not rewritten": []byte(original),
		"newer sieverw":     fileOf(sample(), Version+1),
		"damaged":           bytes.Replace(fileOf(sample(), Version), []byte("beware"), []byte("BEWARE"), 1),
		"damaged graph":     fileOf(wrong, Version),
	} {
		_, err := Decode(file)
		if !strings.Contains(fmt.Sprint(err), want) || Present(file) == errors.Is(err, ErrAbsent) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzDecode seals any body. What is accepted must come back the same from being written again.
func FuzzDecode(f *testing.F) {
	section := sample().Encode()
	f.Add(section[:len(section)-trailerSize])
	f.Fuzz(func(t *testing.T, body []byte) {
		room := make([]byte, len(body)) // for the original
		m, err := Decode(append(room, seal(bytes.Clone(body), Version)...))
		if err != nil {
			return
		}
		again, err := Decode(append(make([]byte, m.Size), m.Encode()...))
		if err != nil || !reflect.DeepEqual(again, m) {
			t.Errorf("%+v became %+v, %v", m, again, err)
		}
	})
}
