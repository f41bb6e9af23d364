// Package compare recognises the instructions that compare numbers, and says what they compare.
package compare

import (
	"slices"

	"github.com/sieverw/sieverw/internal/amd64/asm"
	"github.com/sieverw/sieverw/internal/amd64/x86"
)

// Operand is Size bytes at At, or with a Size of zero, a constant.
type Operand struct {
	At       asm.Operand
	Size     int
	Constant int32
}

// Site is an instruction that compares A with B.
type Site struct {
	Addr    uint64
	A, B    Operand
	Ordered bool   // the branch asks which is greater, not whether they are equal
	Bias    uint64 // was taken from A just before, as for a range or a switch
}

// IsConstant reports whether B is one.
func (s *Site) IsConstant() bool { return s.B.Size == 0 }

// Unsigned returns the constant as the comparison sees it: at A's size, with no sign.
func (s *Site) Unsigned() uint64 {
	unused := 64 - 8*s.A.Size
	return uint64(int64(s.B.Constant)) << unused >> unused
}

// Sites returns the comparisons of one block.
func Sites(block []x86.Instruction) []Site {
	var sites []Site
	for i := range block {
		in := &block[i]
		if !is(in, opCmp) && (!isDifference(in) || !decides(block[i+1:])) {
			continue
		}
		a, b := operandsOf(in)
		if !canRead(in, a) || !canRead(in, b) || a.At.Register() == x86.RSP {
			continue
		}
		bias := biasBefore(block[:i], a.At.Register())
		sites = append(sites, Site{Addr: in.Addr, A: a, B: b, Ordered: !testsEquality(block[i+1:]), Bias: bias})
	}
	return sites
}

// testsEquality reports whether the first instruction that goes by a condition, in the rest of a block, asks only that.
func testsEquality(rest []x86.Instruction) bool {
	const conditions, moveIf, setIf = 0x0f, 0x40, 0x90
	for i := range rest {
		in := &rest[i]
		if row := in.Op &^ conditions; in.Flow() == x86.Branch || in.Enc == x86.Legacy && in.Map == 1 && (row == moveIf || row == setIf) {
			return in.Cond() == x86.Equal || in.Cond() == x86.NotEqual
		}
	}
	return false
}

// Constant returns the value that a cmp instruction holds, and its size in bytes. For any other, the size is zero.
func Constant(in *x86.Instruction) (value int64, size int) {
	if !is(in, opCmp) {
		return 0, 0
	}
	return in.Imm, int(in.ImmLen)
}

// TestsResult reports whether a block, which a call returns to, begins by testing the call's result against zero.
func TestsResult(block []x86.Instruction) bool {
	const (
		soon                  = 4 // instructions, which leaves room for a few moves
		testByte, testWord    = 0x84, 0x85
		withSmallSignedNumber = 0x83
	)
	return slices.ContainsFunc(block[:min(len(block), soon)], func(in x86.Instruction) bool {
		withZero := in.Is(withSmallSignedNumber) && is(&in, opCmp) && in.Imm == 0
		return (in.Is(testByte) || in.Is(testWord) || withZero) && in.RM() == x86.RAX
	})
}

// operation is one of the eight that share their encodings, in the hardware's order.
type operation byte

const (
	opAdd operation = 0
	opOr  operation = 1
	opSub operation = 5
	opXor operation = 6
	opCmp operation = 7
)

// Each operation has eight opcodes in a row, of which the first six are its forms. Three more opcodes
// take a constant, and name the operation in their ModRM byte.
const (
	opcodesEach, formsEach = 8, 6
	endOfRows              = 0x40
	toRegister             = 2 // this bit of a form says that the register comes first
)

func hasOwnOpcode(in *x86.Instruction) bool {
	return in.Map == 0 && in.Op < endOfRows && in.Op%opcodesEach < formsEach
}

func is(in *x86.Instruction, op operation) bool {
	if hasOwnOpcode(in) {
		return operation(in.Op/opcodesEach) == op
	}
	return (in.Is(0x80) || in.Is(0x81) || in.Is(0x83)) && operation(in.Ext()) == op
}

// isDifference reports whether the instruction is a sub or an xor, which compilers use to test for equality too.
func isDifference(in *x86.Instruction) bool {
	clears := hasOwnOpcode(in) && in.HasModRM && in.Reg() == in.RM()
	return !clears && (is(in, opSub) || is(in, opXor))
}

// decides reports whether a difference goes into the branch that ends the rest of its block, alone or joined
// with others.
func decides(rest []x86.Instruction) bool {
	if len(rest) == 0 || rest[len(rest)-1].Flow() != x86.Branch {
		return false
	}
	return !slices.ContainsFunc(rest, func(in x86.Instruction) bool {
		_, kills := in.FlagEffects()
		joins := hasOwnOpcode(&in) && (is(&in, opOr) || is(&in, opXor))
		return kills != 0 && !joins
	})
}

func operandsOf(in *x86.Instruction) (a, b Operand) {
	a = Operand{At: asm.Reg(x86.RAX), Size: in.Size()}
	if in.HasModRM {
		a.At = asm.OperandOf(&in.Inst, in.Addr)
	}
	if in.ImmLen > 0 {
		return a, Operand{Constant: int32(in.Imm)}
	}
	b = Operand{At: asm.Reg(in.Reg()), Size: in.Size()}
	if in.Op&toRegister != 0 {
		return b, a
	}
	return a, b
}

// canRead is false for ah and its like, and for thread-local memory, where the stack's canary lies.
func canRead(in *x86.Instruction, o Operand) bool {
	highByte := o.Size == 1 && in.Rex == 0 && o.At.Register() >= x86.RSP
	return !highByte && in.Prefix&x86.SegFS == 0
}

// biasBefore returns what the last instruction that set reg took away from it, if it was a constant.
func biasBefore(block []x86.Instruction, reg x86.Reg) uint64 {
	const lea = 0x8d
	for i := len(block) - 1; i >= 0; i-- {
		in := &block[i]
		switch {
		case !in.Writes().Has(reg):
		case in.Is(lea) && in.Mem().Index == x86.NoReg && !in.RIPRelative():
			return uint64(-int64(in.Disp))
		case is(in, opSub) && in.ImmLen > 0:
			return uint64(in.Imm)
		case is(in, opAdd) && in.ImmLen > 0:
			return uint64(-in.Imm)
		default:
			return 0
		}
	}
	return 0
}
