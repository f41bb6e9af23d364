package rewriter

import (
	"bytes"
	"context"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/eh"
	"github.com/sieverw/sieverw/internal/binary/elftest"
	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/stored"
)

// sample is a small program with exception tables.
func sample(t testing.TB) (path string, data []byte) {
	const cases = "../tests/testdata/cases"
	path = filepath.Join(t.TempDir(), "program")
	elftest.Run(t, "g++", "-O2", "-s", "-w", "-Wl,-z,noseparate-code,-z,norelro", "-I"+cases,
		cases+"/binaries/exceptions.cc", "-o", path)
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return path, data
}

// FuzzRewrite feeds the whole rewriter, and so the ELF parser and the lifter.
// What it accepts must open again, with the original intact.
func FuzzRewrite(f *testing.F) {
	_, data := sample(f)
	f.Add(data)
	f.Add(data[:1000])
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		in := filepath.Join(folder, "in")
		out := filepath.Join(folder, "out")
		if err := os.WriteFile(in, data, 0o644); err != nil {
			t.Fatal(err)
		}
		options := Options{Program: in, Output: out, HeapChecks: len(data)%2 == 1}
		if _, err := Rewrite(context.Background(), options); err != nil {
			return
		}
		file, _ := os.ReadFile(out)
		if m, err := stored.Decode(file); err != nil || string(m.Original(file)) != string(data) {
			t.Fatalf("the original cannot be recovered: %v", err)
		}
	})
}

// FuzzUnwindTables replaces the index, .eh_frame and the LSDAs, which lie together.
func FuzzUnwindTables(f *testing.F) {
	_, data := sample(f)
	im, err := image.Parse(data)
	if err != nil {
		f.Fatal(err)
	}
	last := im.Section(".gcc_except_table")
	tables := data[im.Section(".eh_frame_hdr").Off : last.Off+last.Size]
	f.Add(append([]byte{}, tables...))
	f.Fuzz(func(t *testing.T, changed []byte) {
		clear(tables[copy(tables, changed):])
		frames, _ := eh.Frames(im)
		table := eh.NewTable(1<<20, frames)
		for i := range frames {
			fde := &frames[i]
			same := func(addr uint64) uint64 { return addr }
			lsda, _ := eh.ReadLSDA(im, fde)
			fde.Row(fde.End)
			table.Add(fde, eh.Copy{Range: fde.Range, Map: same, LSDA: lsda, Pad: same})
		}
		if _, index := table.Finish(); index.Size() != uint64(12+16*len(frames)) {
			t.Errorf("an index of %d bytes for %d frames", index.Size(), len(frames))
		}
	})
}

// FuzzGraphSection changes the section and mends its checksum. What is accepted must be safe to use.
func FuzzGraphSection(f *testing.F) {
	const trailerSize = 24
	path, _ := sample(f)
	rewriteChecked(f, Options{Program: path, Output: path + ".sieve"})
	im, err := image.Open(path + ".sieve")
	if err != nil {
		f.Fatal(err)
	}
	graph := im.Prog(image.ProgGraph)
	section := im.File(graph.Off, graph.Filesz)
	body, trailer := section[:len(section)-trailerSize], section[len(section)-trailerSize:]
	f.Add(body)
	f.Fuzz(func(t *testing.T, body []byte) {
		changed := slices.Concat(im.Data, body, trailer)
		le.PutUint32(changed[len(changed)-trailerSize+4:], crc32.ChecksumIEEE(body))
		le.PutUint64(changed[len(changed)-trailerSize+8:], uint64(len(body)))
		graph.Off = uint64(len(im.Data))
		graph.Filesz = uint64(len(body) + trailerSize)
		copy(changed[im.Header.Phoff:], encode(im.Progs))
		if err := os.WriteFile(path+".changed", changed, 0o644); err != nil {
			t.Fatal(err)
		}
		p, err := program.Open(path + ".changed")
		if err != nil && bytes.HasPrefix(section, body) && len(body)+trailerSize == len(section) {
			t.Fatal("the section as it was is refused: ", err)
		}
		if err == nil && p.Graph.Blocks() > 0 {
			p.NewCoverageMap().Own()
			if a := p.Graph.Analyze([]cfg.Target{{}}, cfg.SoundView); !a.Allowed(0) {
				t.Error("the target is not allowed")
			}
		}
	})
}
