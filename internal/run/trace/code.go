package trace

import (
	"bytes"
	"debug/elf"
	"iter"
	"strings"

	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/image"
)

// followsCall reports whether an address could be a return address.
func followsCall(im *image.Image, addr uint64) bool { return callBefore(im, addr) > 0 }

// callBefore returns the size of the call that ends at an address, or 0. Where the bytes can be read in two ways, it takes the likelier.
func callBefore(im *image.Image, addr uint64) uint64 {
	var in x86.Inst
	for _, size := range [...]uint64{5, 6, 7, 3, 2, 4} { // prefixes apart
		if in.Decode(im.Bytes(addr-size, size)) && uint64(in.Len) == size && isCall(&in) {
			return size
		}
	}
	return 0
}

func isCall(in *x86.Inst) bool { return in.Flow() == x86.Call || in.Flow() == x86.CallIndirect }

// isCaller reports whether a frame is a real return address, and not what an overflow left.
func (f frame) isCaller() bool { return f.file != nil && followsCall(f.file.original, uint64(f.Addr)) }

// isReturn reports whether the frame is at a ret.
func (f frame) isReturn() bool {
	var in x86.Inst
	return f.file != nil && in.Decode(f.file.original.At(uint64(f.Addr))) && in.Flow() == x86.Return
}

// instructions yields those of the frame's function, with their addresses.
func (f frame) instructions() iter.Seq2[uint64, *x86.Inst] {
	return func(yield func(uint64, *x86.Inst) bool) {
		var in x86.Inst
		addr := f.function.Start
		for addr < f.function.End && in.Decode(f.file.original.At(addr)) && yield(addr, &in) {
			addr = in.Next(addr)
		}
	}
}

// neverReturns reports whether the frame's function has no way out but a call, as one named fatal or die.
func (f frame) neverReturns() bool {
	if f.function == nil {
		return false
	}
	for addr, in := range f.instructions() {
		switch in.Flow() {
		case x86.Return, x86.JumpIndirect:
			return false
		case x86.Jump, x86.Branch:
			if !f.function.Contains(in.Target(addr)) {
				return false
			}
		}
	}
	return true
}

// isUnconditional reports whether the frame's function goes to the frame's place without a branch.
func (f frame) isUnconditional() bool {
	if f.function == nil {
		return false
	}
	for addr, in := range f.instructions() {
		if in.Next(addr) == uint64(f.Addr) {
			return true
		}
		if in.Flow() != x86.Next && !isCall(in) {
			break
		}
	}
	return false
}

// whole returns the frame with the function that it is the cold part of, if it is one. The unwind table has such a
// part right after its function, which branches to it.
func (f frame) whole() frame {
	if f.function == nil {
		return f
	}
	owner := frame{Frame: f.Frame, file: f.file}
	for i := range f.file.frames {
		other := &f.file.frames[i]
		if other.Addr < f.function.Addr && (owner.function == nil || other.Addr > owner.function.Addr) {
			owner.function = other
		}
	}
	if owner.function == nil {
		return f
	}
	for addr, in := range owner.instructions() {
		if in.Flow() == x86.Branch && f.function.Contains(in.Target(addr)) {
			owner.Function = f.file.nameOf(owner.function)
			return owner
		}
	}
	return f
}

// onlyChecks reports whether the frame's function is small and tests nothing but its arguments, as one named check
// or require. What went wrong is then known only to its caller.
func (f frame) onlyChecks() bool {
	const largestCheck = 512 // bytes; one that takes a format spends half of that on saving its arguments
	if f.function == nil || f.function.Size() > largestCheck {
		return false
	}
	for _, in := range f.instructions() {
		if in.Flow() == x86.Branch {
			return true
		}
		if in.Flow() != x86.Next || readsData(in) {
			break
		}
	}
	return false
}

// readsData reports whether an instruction touches memory other than its frame and the canary.
func readsData(in *x86.Inst) bool {
	const lea = 0x8d
	if !in.HasMem() || in.Is(lea) || in.IsPadding() {
		return false
	}
	m := in.Mem()
	return m.Base != x86.RSP && m.Base != x86.RBP && m.Prefix&x86.SegFS == 0
}

// constantIn returns the longest of the file's strings that is part of a message. Of a format, what comes before its
// first conversion counts. So the result names the message, whatever the input put into it.
func constantIn(im *image.Image, message string) string {
	const shortest = 6 // with a space in it; a single word may be a keyword that came from the input
	longest := ""
	for _, load := range im.Loads() {
		if elf.ProgFlag(load.Flags)&elf.PF_W != 0 {
			continue
		}
		for text := range bytes.SplitSeq(im.File(load.Off, load.Filesz), []byte{0}) {
			head, _, _ := bytes.Cut(text, []byte("%"))
			head = bytes.TrimSpace(head)
			if len(head) >= max(shortest, len(longest)+1) && len(head) <= len(message) &&
				bytes.IndexByte(head, ' ') >= 0 && strings.Contains(message, string(head)) {
				longest = string(head)
			}
		}
	}
	return longest
}

// isTrap reports whether the frame is at an instruction that is there to end the program, as __builtin_trap gives.
func (f frame) isTrap() bool {
	var in x86.Inst
	return f.file != nil && in.Decode(f.file.original.At(uint64(f.Addr))) && in.Flow() == x86.Halt
}
