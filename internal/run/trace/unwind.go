package trace

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/eh"
	"github.com/sieverw/sieverw/internal/run/mappings"
)

const (
	shownFrames = 64
	// overflowFrames is enough to hold several turns of a long cycle of calls.
	overflowFrames = 512
)

type unwinder struct {
	*files
	thread
	mappings  mappings.List
	registers [eh.Columns]uint64
	guessed   bool
}

// locate returns the file that holds a running address, and its link-time address.
func (u *unwinder) locate(pc uint64) (*file, uint64) {
	for _, m := range u.mappings {
		if m.Shared || !m.Contains(pc) || u.open(m.Path) == nil {
			continue
		}
		f, offset := u.open(m.Path), m.Offset+pc-m.Start
		for _, load := range f.image.Loads() {
			if offset-load.Off < load.Filesz {
				return f, load.Vaddr + offset - load.Off
			}
		}
	}
	return nil, 0
}

// unwind returns at least one and at most depth frames of a thread's stack.
func (s *files) unwind(th thread, r *unix.PtraceRegs, depth int) []frame {
	u := unwinder{files: s, thread: th, mappings: mappings.Of(int(th))}
	u.registers = [...]uint64{
		r.Rax, r.Rdx, r.Rcx, r.Rbx, r.Rsi, r.Rdi, r.Rbp, r.Rsp, r.R8, r.R9, r.R10, r.R11, r.R12, r.R13, r.R14, r.R15, r.Rip,
	}
	var stack []frame
	back := uint64(0) // a return address lies past its call
	for more := true; more && len(stack) < depth; {
		pc := u.registers[eh.ColumnReturn]
		at := frame{Frame: Frame{Addr: cfg.Addr(pc)}}
		var fde *eh.FDE
		f, addr := u.locate(pc)
		if f != nil {
			at, fde = f.frameAt(addr, back), f.fde(addr-back)
		}
		at.sp, at.guessed = u.registers[eh.ColumnSP], u.guessed
		stack = append(stack, at)
		if fde == nil {
			more = u.scan()
		} else {
			more = u.step(fde.Row(addr - back))
		}
		back = 1
		if fde != nil && fde.CIE.Signal {
			back = 0
		}
	}
	return stack
}

// step moves to the caller by the rules of one row.
func (u *unwinder) step(row eh.Row) bool {
	cfa := u.registers[uint64(row.CFARegister)%eh.Columns] + uint64(row.CFAOffset)
	if row.CFAExpr != nil {
		value, ok := u.evaluate(row.CFAExpr)
		if !ok {
			return u.scan()
		}
		cfa = value
	}
	caller := u.registers
	caller[eh.ColumnSP] = cfa
	for column, rule := range row.Rules {
		switch rule.Kind {
		case eh.AtOffset:
			caller[column], _ = u.word(cfa + uint64(rule.Offset))
		case eh.AtExpr:
			addr, _ := u.evaluate(rule.Expr)
			caller[column], _ = u.word(addr)
		case eh.InRegister:
			caller[column] = u.registers[uint64(rule.Offset)%eh.Columns]
		case eh.Undefined:
			caller[column] = 0
		}
	}
	moved := caller != u.registers
	u.registers = caller
	return moved && caller[eh.ColumnReturn] != 0
}

// evaluate knows the expressions of signal frames and realigned stacks: a register plus an offset, perhaps loaded from.
func (u *unwinder) evaluate(expr []byte) (uint64, bool) {
	register, offset, loads, ok := eh.SimpleExpression(expr)
	value := u.registers[register] + uint64(offset)
	if ok && loads {
		return u.word(value)
	}
	return value, ok
}

// scan moves to the next word on the stack that points just past a call, where there is no unwind data.
func (u *unwinder) scan() bool {
	const searched = 32 << 10
	u.guessed = true
	sp := u.registers[eh.ColumnSP]
	stack := u.read(sp, searched)
	for at := 0; at+wordSize <= len(stack); at += wordSize {
		word := binary.LittleEndian.Uint64(stack[at:])
		if f, addr := u.locate(word); f != nil && followsCall(f.image, addr) {
			u.registers[eh.ColumnSP], u.registers[eh.ColumnReturn] = sp+uint64(at+wordSize), word
			return true
		}
	}
	return false
}
