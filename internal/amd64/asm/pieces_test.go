package asm

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/sieverw/sieverw/internal/amd64/x86"
)

const (
	pushRAX = 0x50
	testEAX = "\x85\xc0"
)

func finish(a *Assembler, start int) []byte {
	code := Code{Bytes: make([]byte, start)}
	a.Finish(&code)
	return code.Bytes
}

// Each piece is some pushes, of which a few may be stretched, and a fenced test and branch to some other piece.
func TestFencedBranchesStayInOneWindow(t *testing.T) {
	const pieces = 24
	random := rand.New(rand.NewPCG(3, 4))
	var a Assembler
	pad := Padding{Of: &a}
	for range 300 {
		a.Reset(pieces)
		var targets, ends [pieces]Label
		var pushes [pieces]int
		for i := range pieces {
			a.Bind(Label(i))
			pushes[i] = random.IntN(20)
			for range pushes[i] {
				if random.IntN(8) == 0 {
					pad.Stretch(1, random.IntN(3))
				}
				a.Raw([]byte{pushRAX})
			}
			targets[i] = Label(random.IntN(pieces))
			ends[i] = pad.Fence()
			a.Raw([]byte(testEAX))
			a.Branch(x86.Equal, targets[i], false)
			a.Bind(ends[i])
		}
		code := finish(&a, random.IntN(WindowSize))
		for i := range pieces {
			at := uint64(a.Offset(Label(i)))
			for in := decode(t, code[at:]); in.Is(pushRAX) || in.IsPadding(); in = decode(t, code[at:]) {
				if in.Is(pushRAX) {
					pushes[i]--
				}
				at = in.Next(at)
			}
			if pushes[i] != 0 || !bytes.HasPrefix(code[at:], []byte(testEAX)) {
				t.Fatalf("piece %d has other instructions in %x", i, code)
			}
			if int(at)/WindowSize != a.Offset(ends[i])/WindowSize {
				t.Fatalf("a branch lies from %d to %d", at, a.Offset(ends[i]))
			}
			at += uint64(len(testEAX))
			if to := decode(t, code[at:]).Target(at); to != uint64(a.Offset(targets[i])) {
				t.Fatalf("piece %d branches to %d", i, to)
			}
		}
	}
}

func TestPaddingCostsLeast(t *testing.T) {
	for name, c := range map[string]struct {
		before func(Padding)
		want   string
	}{
		"a nop":              {func(Padding) {}, "\x50\x66\x90"},
		"prefixes":           {func(p Padding) { p.Stretch(1, 0) }, "\x2e\x2e\x50"},
		"a gap":              {func(p Padding) { p.Gap(); p.Stretch(1, 0) }, "\xcc\xcc\x50"},
		"a long instruction": {func(p Padding) { p.Stretch(x86.MaxLen-1, 4) }, "\x2e\x50\x90"},
		"alignment":          {func(p Padding) { p.Align(16) }, "\x0f\x1f\x00\x50"},
	} {
		const start = WindowSize - 3
		var a Assembler
		pad := Padding{Of: &a}
		c.before(pad)
		a.Raw([]byte{pushRAX})
		end := pad.Fence()
		a.Raw([]byte(testEAX))
		a.Bind(end)
		if got := string(finish(&a, start)[start:]); got != c.want+testEAX {
			t.Errorf("%s: got %x, want %x", name, got, c.want+testEAX)
		}
	}
}

// Each branch reaches only as long as the next one is short, and the last does not reach.
func TestBranchesThatGrowOneByOne(t *testing.T) {
	const branches, spacing = 10 * maxPasses, 100
	var a Assembler
	a.Reset(branches)
	for i := range Label(branches) {
		a.Branch(Always, i, false)
		a.Raw(make([]byte, 127-spacing-ShortJumpSize))
		if i > 0 {
			a.Bind(i - 1)
		}
		a.Raw(make([]byte, spacing-(127-spacing-ShortJumpSize)))
	}
	a.Raw(make([]byte, spacing))
	a.Bind(branches - 1)
	code := finish(&a, 0)
	for i, at := Label(0), uint64(0); i < branches; i++ {
		jump := decode(t, code[at:])
		if jump.Target(at) != uint64(a.Offset(i)) {
			t.Fatalf("jump %d misses its label", i)
		}
		at = jump.Next(at) + spacing
	}
}
