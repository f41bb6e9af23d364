package eh

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/internal/binary/elftest"
	"github.com/sieverw/sieverw/internal/binary/image"
)

const thrower = `
#include <stdexcept>
#include <string>
extern "C" [[gnu::noinline]] void fail(int n) throw(int, std::runtime_error) {
  std::string text(n, 'x');
  if (n > 2) throw std::runtime_error(text);
  if (n > 1) throw n;
}
int main(int argc, char **) {
  try { fail(argc); } catch (int n) { return n; } catch (const std::exception &) { return 1; }
}`

func buildThrower(t testing.TB) (*image.Image, []FDE, string) {
	file := elftest.Build(t, "g++ -O2 -std=c++11 -static-libstdc++", "thrower.cc", thrower)
	frames, err := Frames(file.Image)
	if err != nil {
		t.Fatal(err)
	}
	return file.Image, frames, file.Path
}

func flat(t testing.TB, data []byte) *image.Image {
	im, err := image.Parse(elftest.Flat(data))
	if err != nil {
		t.Skip(err)
	}
	return im
}

func TestNumbersRoundTrip(t *testing.T) {
	for _, n := range []int64{0, 1, -1, 63, 64, -64, -65, 127, 128, 1 << 35, math.MaxInt64, math.MinInt64} {
		var w writer
		w.sleb(n)
		w.uleb(uint64(n))
		w.paddedULEB(int(n & 0xfffffff))
		r := reader{data: w.data}
		if r.sleb() != n || r.uleb() != uint64(n) || r.uleb() != uint64(n&0xfffffff) || r.bad || len(r.data) > 0 {
			t.Errorf("%d does not come back from % x", n, w.data)
		}
	}
}

func TestNumberWithNoEnd(t *testing.T) {
	r := reader{data: bytes.Repeat([]byte{0x80}, 1000)}
	r.uleb()
	if !r.bad || len(r.data) < 900 {
		t.Errorf("it was read up to %d bytes from the end", len(r.data))
	}
}

var (
	readelfFDE = regexp.MustCompile(`FDE cie=\w+ pc=(\w+)\.\.(\w+)`)
	readelfRow = regexp.MustCompile(`^([0-9a-f]{16}) (\S+) .*?(\S+)\s*$`)
	columns    = strings.Fields("rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15")
)

// asReadelf gives a row's CFA, and the rule for its return address.
func asReadelf(row Row) (cfa, ra string) {
	cfa = "exp"
	if row.CFAExpr == nil {
		cfa = fmt.Sprintf("%s%+d", columns[row.CFARegister], row.CFAOffset)
	}
	if rule := row.Rules[ColumnReturn]; rule.Kind == AtOffset {
		return cfa, fmt.Sprintf("c%+d", rule.Offset)
	}
	return cfa, "u"
}

func TestRowsAgainstReadelf(t *testing.T) {
	_, frames, path := buildThrower(t)
	byRange := map[image.Range]*FDE{}
	for i := range frames {
		byRange[frames[i].Range] = &frames[i]
	}
	hex := func(text string) uint64 {
		n, _ := strconv.ParseUint(text, 16, 64)
		return n
	}
	var fde *FDE
	listed, rows := 0, 0
	for line := range strings.Lines(elftest.Run(t, "readelf", "--debug-dump=frames-interp,no-follow-links", path)) {
		if strings.Contains(line, " CIE ") {
			fde = nil
		}
		if match := readelfFDE.FindStringSubmatch(line); match != nil {
			listed++
			fde = byRange[image.Range{Start: hex(match[1]), End: hex(match[2])}]
			if fde == nil {
				t.Fatalf("not found: %s", line)
			}
		}
		if match := readelfRow.FindStringSubmatch(line); match != nil && fde != nil {
			rows++
			if cfa, ra := asReadelf(fde.Row(hex(match[1]))); cfa != match[2] || ra != match[3] {
				t.Errorf("%s and %s, for %s", cfa, ra, line)
			}
		}
	}
	if listed != len(frames) || rows < 500 {
		t.Errorf("readelf gives %d FDEs with %d rows, and we give %d", listed, rows, len(frames))
	}
}

func TestFramesWithNoIndexOrSections(t *testing.T) {
	file := elftest.Build(t, "gcc -nostdlib -static -Wl,--no-eh-frame-hdr", "two.s", `
		.globl _start
		_start: .cfi_startproc; push %rbx; .cfi_adjust_cfa_offset 8; pushed: hlt; .cfi_endproc
		other: .cfi_startproc; ret; .cfi_endproc`)
	for _, sections := range [][]image.Section{file.Image.Sections, nil} {
		file.Image.Sections = sections
		frames, err := Frames(file.Image)
		if err != nil || len(frames) != 2 || frames[1].Start != file.Addr("other") {
			t.Fatalf("got %+v, %v", frames, err)
		}
		if row := frames[0].Row(file.Addr("pushed")); !frames[0].StartsFrame() || row.CFAOffset != 16 {
			t.Errorf("after the push: %+v", row)
		}
	}
}

// Each function is "copied" to three times its size. What is written must say of the copy what the original said.
func TestTableRoundTrip(t *testing.T) {
	im, frames, _ := buildThrower(t)
	stretch := func(addr uint64) uint64 { return 3 * addr }
	table := NewTable(elftest.FlatStart, nil)
	lsdas := make([]*LSDA, len(frames))
	for i := range frames {
		f := &frames[i]
		if f.LSDA != 0 {
			lsdas[i] = mustReadLSDA(t, im, f)
		}
		copied := image.Range{Start: stretch(f.Start), End: stretch(f.End)}
		table.Add(f, Copy{Range: copied, Map: stretch, LSDA: lsdas[i], Pad: stretch})
	}
	written := table.index
	entries := map[uint64]uint64{}
	for _, entry := range written {
		entries[entry[0]] = entry[1]
	}
	data, _ := table.Finish()
	parser := frameParser{im: flat(t, data), cies: map[uint64]*CIE{}}
	specs := 0
	for i, f := range frames {
		copied, ok := parser.fde(entries[stretch(f.Start)])
		if !ok || copied.Size() != stretch(f.Size()) || copied.CIE.personality != f.CIE.personality {
			t.Fatalf("%+v became %+v", f, copied)
		}
		for addr := f.Start; addr < f.End; addr++ {
			if want, got := f.Row(addr), copied.Row(stretch(addr)); !reflect.DeepEqual(got, want) {
				t.Fatalf("at %#x, %+v became %+v", addr, want, got)
			}
		}
		if want := lsdas[i]; want != nil {
			compareLSDAs(t, mustReadLSDA(t, parser.im, &copied), want, stretch)
			specs += len(want.specs)
		}
	}
	if specs == 0 {
		t.Error("no exception specification was tried")
	}
}

func mustReadLSDA(t *testing.T, im *image.Image, f *FDE) *LSDA {
	lsda, err := ReadLSDA(im, f)
	if err != nil {
		t.Fatal(err)
	}
	return lsda
}

func compareLSDAs(t *testing.T, got, original *LSDA, moved func(uint64) uint64) {
	want := *original
	want.Sites = nil
	want.typeEnc = got.typeEnc
	for _, site := range original.Sites {
		r := image.Range{Start: moved(site.Start), End: moved(site.End)}
		want.Sites = append(want.Sites, CallSite{r, moved(site.Pad), site.action})
	}
	if !reflect.DeepEqual(*got, want) {
		t.Errorf("got %+v, want %+v", *got, want)
	}
}

func TestPadFor(t *testing.T) {
	lsda := LSDA{Sites: []CallSite{
		{Range: image.Range{Start: 10, End: 20}, Pad: 100},
		{Range: image.Range{Start: 20, End: 25}, Pad: 200},
		{Range: image.Range{Start: 40, End: 45}},
	}}
	for next, want := range map[uint64]uint64{10: 0, 11: 100, 20: 100, 21: 200, 25: 200, 26: 0, 45: 0, 99: 0} {
		if got := lsda.PadFor(next); got != want {
			t.Errorf("a call that returns to %d lands at %d, want %d", next, got, want)
		}
	}
}

// lsdaOf makes an LSDA with no types of its own.
func lsdaOf(typeEnc byte, sites, actions []byte) []byte {
	w := writer{data: []byte{encOmit, typeEnc}}
	if typeEnc != encOmit {
		w.uleb(0)
	}
	w.bytes(encULEB)
	w.uleb(uint64(len(sites)))
	w.bytes(sites...)
	w.bytes(actions...)
	return w.data
}

var smallFunction = FDE{Range: image.Range{Start: 0x100, End: 0x140}, LSDA: elftest.FlatStart}

func TestLSDAsAreBounded(t *testing.T) {
	site := []byte{0, 1, 2, 1}
	for name, data := range map[string][]byte{
		"endless sites":   lsdaOf(encOmit, make([]byte, 1<<20), nil),
		"endless actions": lsdaOf(encOmit, site, append(bytes.Repeat([]byte{0, 1}, 1<<19), 0, 0)),
		"endless types":   lsdaOf(encS32, site, []byte{0xff, 0xff, 0xff, 0x3f, 0}),
		"cut short":       lsdaOf(encOmit, site, nil),
	} {
		if _, err := ReadLSDA(flat(t, data), &smallFunction); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
	circle := lsdaOf(encOmit, site, []byte{0, 0x7f})
	if lsda := mustReadLSDA(t, flat(t, circle), &smallFunction); len(lsda.actions) != 2 {
		t.Errorf("an action that leads to itself: %+v", lsda)
	}
}

func TestSimpleExpression(t *testing.T) {
	register, offset, loads, ok := SimpleExpression([]byte{0x76, 0x78, 0x06})
	if register != 6 || offset != -8 || !loads || !ok {
		t.Errorf("got %d %+d, loads %v, ok %v", register, offset, loads, ok)
	}
	for _, other := range [][]byte{nil, {0x76}, {0x06}, {0x77, 0x08, 0x06, 0x06}} {
		if _, _, _, ok := SimpleExpression(other); ok {
			t.Errorf("% x was understood", other)
		}
	}
}

// FuzzLSDA checks that a table which is accepted can be written, and read again.
func FuzzLSDA(f *testing.F) {
	f.Add(lsdaOf(encOmit, []byte{0, 4, 8, 1}, []byte{0, 0}))
	f.Add(lsdaOf(encS32, []byte{0, 4, 8, 1}, []byte{0x7f, 0, 0}))
	f.Fuzz(func(t *testing.T, data []byte) {
		lsda, err := ReadLSDA(flat(t, data), &smallFunction)
		if err != nil || len(data) > 256 {
			return // more could outgrow the limit once it is written
		}
		same := func(addr uint64) uint64 { return addr }
		w := writer{base: elftest.FlatStart}
		w.lsda(Copy{Range: smallFunction.Range, Map: same, LSDA: lsda, Pad: same})
		if again := mustReadLSDA(t, flat(t, w.data), &smallFunction); len(again.Sites) != len(lsda.Sites) {
			t.Errorf("%+v became %+v", lsda, again)
		}
	})
}

// FuzzFrameProgram checks that a program which is understood gives the same last row once it is written.
func FuzzFrameProgram(f *testing.F) {
	f.Add([]byte{opAdvance | 1, opCFAOffset, 16, opOffset | 6, 2, opRemember, opAdvance1, 9, opRecall})
	f.Fuzz(func(t *testing.T, program []byte) {
		fde := smallFunction
		fde.CIE = &CIE{codeAlign: 1, dataAlign: -8, personalityEnc: encOmit}
		fde.program = program
		want := fde.Row(fde.End - 1)
		if !fde.Understood() {
			return
		}
		table := NewTable(elftest.FlatStart, nil)
		table.Add(&fde, Copy{Range: fde.Range, Map: func(addr uint64) uint64 { return min(addr, fde.End) }})
		parser := frameParser{im: flat(t, table.w.data), cies: map[uint64]*CIE{}}
		copied, ok := parser.fde(table.index[0][1])
		if !ok || !reflect.DeepEqual(copied.Row(fde.End-1), want) {
			t.Errorf("% x became % x", program, copied.program)
		}
	})
}
