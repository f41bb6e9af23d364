package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"
	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// This file says what the faulting instruction was doing.

// Access is how an instruction used a bad address.
type Access string

// The accesses.
const (
	Read  Access = "read"
	Write Access = "write"
	Jump  Access = "jump"
)

// Registers holds the general ones by name.
type Registers map[string]cfg.Addr

var registerNames = strings.Fields("rax rbx rcx rdx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip")

// Lines shows them, a few on each.
func (r Registers) Lines() (lines []string) {
	const each = 4
	for names := range slices.Chunk(registerNames[:min(len(r), len(registerNames))], each) {
		line := ""
		for _, name := range names {
			line += fmt.Sprintf("%-3s %-19v", name, r[name])
		}
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

// BadAccess says in words which address a crash has used, and how.
func (c *Crash) BadAccess() string {
	how := map[Access]string{Read: ", in a read", Write: ", in a write", Jump: ", in a jump"}
	return fmt.Sprintf("bad address %v%s", c.Address, how[c.Access])
}

// codeSeen is how many bytes are read from a faulting instruction on.
const codeSeen = 64

// moment is a thread at a fault.
type moment struct {
	registers unix.PtraceRegs
	code      []byte // empty if nothing can be read there
	pointee   uint64 // what the instruction's operand in memory holds, or for a ret the top of the stack
	canLoad   bool   // that could be read
}

func momentOf(th thread, r *unix.PtraceRegs) moment {
	m := moment{registers: *r, code: th.read(r.Rip, codeSeen)}
	if addr, ok := m.operand(); ok {
		m.pointee, m.canLoad = th.word(addr)
	}
	return m
}

// general is in the order of x86.Reg.
func (m *moment) general() [16]uint64 {
	r := &m.registers
	return [...]uint64{r.Rax, r.Rcx, r.Rdx, r.Rbx, r.Rsp, r.Rbp, r.Rsi, r.Rdi, r.R8, r.R9, r.R10, r.R11, r.R12, r.R13, r.R14, r.R15}
}

func (m *moment) named() Registers {
	r, named := &m.registers, Registers{}
	for i, value := range []uint64{r.Rax, r.Rbx, r.Rcx, r.Rdx, r.Rsi, r.Rdi, r.Rbp, r.Rsp, r.R8, r.R9, r.R10, r.R11, r.R12, r.R13, r.R14, r.R15, r.Rip} {
		named[registerNames[i]] = cfg.Addr(value)
	}
	return named
}

// operand returns the address of what the instruction names in memory.
func (m *moment) operand() (addr uint64, ok bool) {
	var in x86.Inst
	switch {
	case !in.Decode(m.code):
		return 0, false
	case in.Flow() == x86.Return:
		return m.registers.Rsp, true
	case !in.HasMem():
		return 0, false
	case in.RIPRelative():
		return in.RIPTarget(m.registers.Rip), true
	}
	mem, registers := in.Mem(), m.general()
	addr = uint64(int64(mem.Disp))
	if mem.Base != x86.NoReg {
		addr += registers[mem.Base]
	}
	if mem.Index != x86.NoReg {
		addr += registers[mem.Index] << mem.Shift
	}
	if mem.Prefix&x86.SegFS != 0 {
		addr += m.registers.Fs_base
	}
	return addr, true
}

func isCanonical(addr uint64) bool { return int64(addr)<<16>>16 == int64(addr) }

// access says how a bad address was used, and which it was. The kernel reports 0 for one that no processor takes.
func (m *moment) access(reported uint64) (Access, uint64) {
	var in x86.Inst
	if reported == m.registers.Rip || !in.Decode(m.code) {
		return Jump, m.registers.Rip
	}
	operand, hasOperand := m.operand()
	if flow := in.Flow(); flow == x86.Return || flow == x86.CallIndirect || flow == x86.JumpIndirect {
		if !hasOperand && !isCanonical(m.general()[in.RM()]) {
			return Jump, m.general()[in.RM()]
		}
		if m.canLoad && !isCanonical(m.pointee) {
			return Jump, m.pointee
		}
	}
	if hasOperand && (!m.canLoad || !m.pushes(&in, reported)) {
		decoded, err := x86asm.Decode(m.code, 64)
		if reported == 0 {
			reported = operand
		}
		if err == nil && program.WritesMemory(decoded) {
			return Write, reported
		}
		return Read, reported
	}
	return m.impliedAccess(&in, reported)
}

func (m *moment) pushes(in *x86.Inst, reported uint64) bool {
	return m.registers.Rsp-reported <= wordSize && reported != 0 && (isCall(in) || !in.IsPopRegister())
}

// impliedAccess is for the instructions of strings and of the stack.
func (m *moment) impliedAccess(in *x86.Inst, reported uint64) (Access, uint64) {
	const move, compare, store, load, leave, widest = 0xa4, 0xa6, 0xaa, 0xac, 0xc9, 64
	r := &m.registers
	is := func(op byte) bool { return in.Is(op) || in.Is(op+1) }
	isAt := func(pointer uint64) bool { return reported-pointer < widest || reported == 0 && !isCanonical(pointer) }
	switch {
	case (is(move) || is(store)) && isAt(r.Rdi):
		return Write, cmp.Or(reported, r.Rdi)
	case (is(move) || is(compare) || is(load)) && isAt(r.Rsi):
		return Read, cmp.Or(reported, r.Rsi)
	case in.Is(leave):
		return Read, r.Rbp
	case m.pushes(in, reported):
		return Write, reported
	}
	return Read, reported
}

// feedsJump reports whether what the instruction loads goes on into a call or a jump, as a virtual table does.
func (m *moment) feedsJump() bool {
	var in x86.Inst
	var loaded x86.RegSet
	for code, isFirst := m.code, true; in.Decode(code); code, isFirst = code[in.Len:], false {
		uses := isFirst || in.HasMem() && loaded.Has(in.Mem().Base) || in.HasModRM && !in.HasMem() && loaded.Has(in.RM())
		if _, from, isMove := in.MovedRegister(); isMove {
			uses = loaded.Has(from)
		}
		switch flow := in.Flow(); {
		case flow == x86.CallIndirect || flow == x86.JumpIndirect:
			return uses
		case flow != x86.Next && flow != x86.Branch:
			return false
		case uses:
			loaded |= in.Writes()
		default:
			loaded &^= in.Writes()
		}
	}
	return false
}

// explain adds the instruction, and for a fault of the program's own what that was doing. f may be nil.
func (s *scene) explain(f *fault) {
	isOwn := f != nil && s.Heap == nil && !s.isDeliberate()
	if isOwn {
		s.Registers = f.named()
	}
	if verb, _, _ := strings.Cut(cmp.Or(s.Heap, &HeapError{}).Access, " "); verb == string(Read) || verb == string(Write) {
		s.Access = Access(verb)
	}
	if isOwn && (f.signal == unix.SIGSEGV || f.signal == unix.SIGBUS) {
		access, address := f.access(f.address)
		s.Access, s.Address, s.FeedsJump = access, cfg.Addr(address), access == Read && f.feedsJump()
	}
	first := slices.IndexFunc(s.frames, func(f frame) bool { return f.file != nil && (isOwn || !isSystem(f.Frame)) })
	switch {
	case first == 0 && !s.reported:
		s.Instruction = s.frames[0].spell(0)
	case first >= 0 && (!isOwn || s.frames[first].sp == f.sp+wordSize): // else no call has made the jump
		s.Instruction = s.frames[first].spell(callBefore(s.frames[first].file.original, uint64(s.frames[first].Addr)))
	}
}

// spell returns the instruction so many bytes before the frame's address, with its place.
func (f frame) spell(back uint64) string {
	in := program.Instruction{Addr: uint64(f.Addr) - back}
	code := f.file.original.At(in.Addr)
	if !in.Decode(code) {
		return ""
	}
	in.Code = code[:in.Len]
	return fmt.Sprintf("%s+%#x  %s", f.Module, in.Addr, program.Spell(&in))
}
