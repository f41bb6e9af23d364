package eh

// Call frame instructions. The first three keep an operand in their low six bits.
const (
	opAdvance      = 0x40
	opOffset       = 0x80
	opRestore      = 0xc0
	opAdvance1     = 0x02
	opAdvance2     = 0x03
	opAdvance4     = 0x04
	opOffsetLong   = 0x05
	opRestoreLong  = 0x06
	opUndefined    = 0x07
	opSame         = 0x08
	opRegister     = 0x09
	opRemember     = 0x0a
	opRecall       = 0x0b
	opCFA          = 0x0c
	opCFARegister  = 0x0d
	opCFAOffset    = 0x0e
	opCFAExpr      = 0x0f
	opExpr         = 0x10
	opOffsetSigned = 0x11
	opCFASigned    = 0x12
	opCFAOffSigned = 0x13
	opArgsSize     = 0x2e
)

// operands lists what follows each opcode: u and s are LEB128 numbers, b a block, "-" nothing.
var operands = [64]string{
	0: "-", opOffsetLong: "uu", opRestoreLong: "u", opUndefined: "u", opSame: "u", opRegister: "uu",
	opRemember: "-", opRecall: "-", opCFA: "uu", opCFARegister: "u", opCFAOffset: "u", opCFAExpr: "b",
	opExpr: "ub", opOffsetSigned: "us", opCFASigned: "us", opCFAOffSigned: "s",
	0x14: "uu", 0x15: "us", 0x16: "ub", opArgsSize: "u", 0x2f: "uu",
}

// step is one call frame instruction, with short forms made long.
type step struct {
	op    byte
	args  [2]int64
	block []byte
	raw   []byte
}

// walk calls visit with each instruction that is not an advance, and the address from which it holds.
// It stops when visit returns false, and reports whether it understood all that it read.
func walk(program []byte, addr, codeAlign uint64, visit func(uint64, step) bool) bool {
	for r := (reader{data: program}); len(r.data) > 0; {
		rest := r.data
		s := step{op: r.u8()}
		low := int64(s.op & 63)
		switch {
		case s.op&0xc0 == opAdvance:
			addr += uint64(low) * codeAlign
			continue
		case s.op >= opAdvance1 && s.op <= opAdvance4:
			addr += r.fixed(1<<(s.op-opAdvance1)) * codeAlign
			continue
		case s.op&0xc0 == opOffset:
			s.op = opOffsetLong
			s.args = [2]int64{low, int64(r.uleb())}
		case s.op&0xc0 == opRestore:
			s.op = opRestoreLong
			s.args[0] = low
		case operands[s.op] == "":
			return false
		default:
			for i, kind := range operands[s.op] {
				switch kind {
				case 'u':
					s.args[i] = int64(r.uleb())
				case 's':
					s.args[i] = r.sleb()
				case 'b':
					s.block = r.take(r.uleb())
				}
			}
		}
		if r.bad {
			return false
		}
		s.raw = rest[:len(rest)-len(r.data)]
		if s.op != 0 && !visit(addr, s) {
			break
		}
	}
	return true
}

// Understood reports whether the FDE can be translated for a copy of its code.
func (f *FDE) Understood() bool {
	return walk(f.program, f.Start, f.CIE.codeAlign, func(uint64, step) bool { return true })
}

// DWARF's numbers for the registers that unwinding needs.
const (
	ColumnSP     = 7
	ColumnReturn = 16
	Columns      = 17
)

// RuleKind says how to find a register's value in the caller.
type RuleKind uint8

// The kinds of rule.
const (
	Same       RuleKind = iota
	Undefined           // also every rule that is not supported
	AtOffset            // saved at CFA + Offset
	InRegister          // held in the register Offset
	AtExpr              // saved at the address that Expr gives
)

// Rule finds one register.
type Rule struct {
	Kind   RuleKind
	Offset int64
	Expr   []byte
}

// Row says how to unwind from one address. The CFA is the caller's stack pointer.
type Row struct {
	CFARegister, CFAOffset int64
	CFAExpr                []byte // replaces the two above
	Rules                  [Columns]Rule
}

// maxRemembered bounds the stack of rows. Compilers remember one at a time.
const maxRemembered = 64

// Row returns the rules that hold at addr.
func (f *FDE) Row(addr uint64) Row {
	var row, initial Row
	var stack []Row
	apply := func(from uint64, s step) bool {
		switch {
		case from > addr:
			return false
		case s.op == opRemember && len(stack) < maxRemembered:
			stack = append(stack, row)
		case s.op == opRecall && len(stack) > 0:
			row = stack[len(stack)-1]
			stack = stack[:len(stack)-1]
		default:
			row.apply(s, f.CIE.dataAlign, &initial)
		}
		return true
	}
	walk(f.CIE.program, f.Start, f.CIE.codeAlign, apply)
	initial = row
	walk(f.program, f.Start, f.CIE.codeAlign, apply)
	return row
}

func (row *Row) apply(s step, dataAlign int64, initial *Row) {
	var rule Rule
	switch s.op {
	case opCFA:
		row.CFARegister = s.args[0]
		row.CFAOffset = s.args[1]
		row.CFAExpr = nil
		return
	case opCFASigned:
		row.CFARegister = s.args[0]
		row.CFAOffset = s.args[1] * dataAlign
		row.CFAExpr = nil
		return
	case opCFARegister:
		row.CFARegister, row.CFAExpr = s.args[0], nil
		return
	case opCFAOffset:
		row.CFAOffset = s.args[0]
		return
	case opCFAOffSigned:
		row.CFAOffset = s.args[0] * dataAlign
		return
	case opCFAExpr:
		row.CFAExpr = s.block
		return
	case opArgsSize, opRemember, opRecall:
		return
	case opOffsetLong, opOffsetSigned:
		rule = Rule{Kind: AtOffset, Offset: s.args[1] * dataAlign}
	case opRegister:
		rule = Rule{Kind: InRegister, Offset: s.args[1]}
	case opExpr:
		rule = Rule{Kind: AtExpr, Expr: s.block}
	case opSame:
	default:
		rule.Kind = Undefined
	}
	if column := uint64(s.args[0]); column < Columns && s.op == opRestoreLong {
		row.Rules[column] = initial.Rules[column]
	} else if column < Columns {
		row.Rules[column] = rule
	}
}

// StartsFrame reports whether the code begins with only a return address on the stack, as a function does.
func (f *FDE) StartsFrame() bool {
	row := f.Row(f.Start)
	return row.CFAExpr == nil && row.CFARegister == ColumnSP && row.CFAOffset == 8
}

// SimpleExpression reads an expression of the form "register + offset", which may then be loaded from.
func SimpleExpression(expr []byte) (register byte, offset int64, loads, ok bool) {
	const opBase, opLoad = 0x70, 0x06
	r := reader{data: expr}
	register = r.u8() - opBase
	offset = r.sleb()
	loads = len(r.data) == 1 && r.data[0] == opLoad
	if r.bad || register >= Columns || len(r.data) > 0 && !loads {
		return 0, 0, false, false
	}
	return register, offset, loads, true
}
