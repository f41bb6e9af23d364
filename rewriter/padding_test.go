package rewriter

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/asm"
	"github.com/sieverw/sieverw/internal/amd64/x86"
)

// eachCopiedBlock rewrites a real program, and visits the blocks that have copies.
func eachCopiedBlock(t *testing.T, visit func(*job, cfg.BlockID)) {
	o := Options{Program: "/bin/ls", Output: filepath.Join(t.TempDir(), "out")}
	_, err := rewrite(context.Background(), o, func(p pass, j *job) error {
		err := p.run(j)
		for id := 0; err == nil && p.name == "copying functions" && id < len(j.Blocks); id++ {
			if j.meta.Copies[id] != 0 {
				visit(j, cfg.BlockID(id))
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// Hooks and crash reports rely on this, whatever padding came and went.
func TestInstructionsMapToTheirCopiesAndBack(t *testing.T) {
	moved := 0
	eachCopiedBlock(t, func(j *job, id cfg.BlockID) {
		b := &j.Blocks[id]
		var original instruction
		for addr := uint64(b.Addr); addr < uint64(b.Addr)+uint64(b.Size); addr = original.Next(addr) {
			original.Decode(j.Image.At(addr))
			flow := original.Flow()
			if original.isNop() || flow == x86.Jump || flow == x86.Branch || flow == x86.Loop {
				continue
			}
			var copied x86.Inst
			at := j.meta.CopyOf(id, addr)
			copied.Decode(j.code.at(at))
			same := copied.Op == original.Op && copied.Map == original.Map || flow == x86.Call && copied.Flow() == x86.CallIndirect
			if !same && b.Exit != cfg.JumpComputed || j.meta.OriginalAddr(at) != addr {
				t.Fatalf("%#x has its copy at %#x, which maps to %#x", addr, at, j.meta.OriginalAddr(at))
			}
			moved++
		}
	})
	if moved == 0 {
		t.Error("nothing was copied")
	}
}

func TestNoJumpTouchesTheEndOfAWindow(t *testing.T) {
	jumps := 0
	eachCopiedBlock(t, func(j *job, id cfg.BlockID) {
		b := &j.Blocks[id]
		if b.Size == 0 || b.Exit != cfg.Branch && b.Exit != cfg.Return && !b.Exit.IsCall() {
			return
		}
		at, _ := j.meta.CopyAddr(id)
		var in x86.Inst
		for in.Decode(j.code.at(at)) && in.Flow() == x86.Next {
			at = in.Next(at)
		}
		if in.Flow() != x86.Loop && at/asm.WindowSize != in.Next(at)/asm.WindowSize {
			t.Errorf("the copy of %v ends in a jump from %#x to %#x", b.Addr, at, in.Next(at))
		}
		jumps++
	})
	if jumps == 0 {
		t.Error("no jump was copied")
	}
}
