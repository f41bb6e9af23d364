package diff

import (
	"hash/maphash"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// The general registers come first, as the hardware numbers them.
const (
	firstVector   = 16
	flags         = 32
	registerCount = 33
	noRegister    = -1
)

// use says whether a register may be meant for the next call, or for the caller.
type use uint8

const (
	isSet    use = 1 << iota // since the last call
	isUnread                 // since it was set
)

// value is what a register holds within a block.
type value struct {
	print uint64
	from  int // the register that had it at the block's start, or noRegister
	use   use
	keeps use // of what held at the block's start
}

// machine runs one block on prints, in place of numbers.
type machine struct {
	pairing pairing
	build   *build

	registers [registerCount]value
	stores    uint64        // so far; a load depends on them
	effects   uint64        // the sum of the prints of all that it does, but copying
	next      []cfg.BlockID // within the function, in an order that the layout does not change
}

func atEntry() *arrivals {
	a := &arrivals{}
	for r := range a {
		a[r].origins = originOf(mix(0, 0))
		if isArgument := slices.Contains(x86.Arguments[:], x86.Reg(r)); isArgument || r >= firstVector || r == int(x86.RSP) {
			a[r].origins = originOf(mix(1, uint64(r)))
		}
	}
	for _, r := range x86.Arguments {
		a[r].use = isSet
	}
	return a
}

// leaves returns what the next blocks find. The machine must have run with no arrivals.
func (m *machine) leaves(start *arrivals) (left arrivals) {
	for r, v := range m.registers {
		left[r] = arrival{originOf(mix(v.print, m.effects)), v.use | v.keeps&start[r].use}
		if v.from != noRegister {
			left[r].origins = start[v.from].origins
		}
	}
	return left
}

// run reports false at an instruction that it does not know.
func (m *machine) run(id cfg.BlockID, start *arrivals) bool {
	m.stores, m.effects, m.next = 0, 0, nil
	for r := range m.registers {
		m.registers[r] = value{from: r, keeps: isSet | isUnread}
		if start != nil {
			m.registers[r].print, m.registers[r].use = maphash.Comparable(seed, start[r].origins), start[r].use
		}
	}
	block := &m.build.Blocks[id]
	ways := slices.Clone(block.Succs)
	for _, in := range m.build.Instructions(id, nil) {
		switch {
		case in.IsPadding() || in.IsEndbr() || in.Flow() == x86.Jump || in.Flow() == x86.Call:
		case in.Flow() == x86.Branch:
			m.effects += mix(m.read(flags), uint64(in.Cond()&^1))
			if in.Cond()&1 != 0 {
				slices.Reverse(ways)
			}
		case !m.step(&in):
			return false
		}
	}
	m.leave(block, ways)
	return true
}

func (m *machine) leave(block *cfg.Block, ways []cfg.BlockID) {
	b := m.build
	for i, to := range ways {
		if other := b.Blocks[to].Func; other == block.Func {
			m.next = append(m.next, to)
		} else {
			m.effects += mix(m.arguments(), mix(uint64(i), m.pairing.identity(b, other)))
		}
	}
	switch block.Exit {
	case cfg.Call:
		m.call(m.pairing.identity(b, b.Blocks[block.Callee].Func))
	case cfg.CallImport, cfg.JumpImport:
		m.call(printText(b.Imports[block.Callee].Name))
	case cfg.CallIndirect, cfg.JumpIndirect:
		m.call(0)
	case cfg.Return:
		m.effects += mix(m.printIf(int(x86.RAX), isSet), mix(m.printIf(int(x86.RDX), isUnread), m.printIf(firstVector, isSet)))
	}
}

func (m *machine) printIf(r int, wanted use) uint64 {
	if m.registers[r].use&wanted == 0 {
		return 0
	}
	return m.registers[r].print
}

// arguments prints the first few that are set, and any later one that has no other use.
func (m *machine) arguments() (sum uint64) {
	const vectorArguments = 8
	wanted := isSet
	for _, r := range x86.Arguments {
		if m.registers[r].use&isSet == 0 {
			wanted = isUnread
		}
		sum = mix(sum, m.printIf(int(r), wanted))
	}
	for r := firstVector; r < firstVector+vectorArguments; r++ {
		sum = mix(sum, m.printIf(r, isSet))
	}
	return sum
}

// call leaves most values where they are, as a compiler that knows the callee may keep them there.
func (m *machine) call(callee uint64) {
	print := mix(callee, m.arguments())
	m.effects += print
	for r := range m.registers {
		m.registers[r].use, m.registers[r].keeps = 0, 0
	}
	for _, r := range []int{int(x86.RAX), firstVector, flags} {
		m.registers[r] = value{print: mix(print, uint64(r)), from: noRegister}
	}
	m.registers[x86.RAX].use = isSet
}

func (m *machine) read(r int) uint64 {
	m.registers[r].use &^= isUnread
	m.registers[r].keeps &^= isUnread
	return m.registers[r].print
}

func (m *machine) write(r int, print uint64) {
	m.registers[r] = value{print: print, from: noRegister, use: isSet | isUnread}
}

// registerOf also gives the size, in a unit of its own. Only one of 32 bits or more is set as a whole.
func registerOf(operand x86asm.Arg) (r int, size uint64, isWhole bool) {
	const highBytes, general = 4, 16
	switch reg, _ := operand.(x86asm.Reg); {
	case reg >= x86asm.AH && reg <= x86asm.BH:
		return int(reg - x86asm.AH), 0, false
	case reg >= x86asm.AL && reg <= x86asm.BL:
		return int(reg - x86asm.AL), 1, false
	case reg >= x86asm.SPB && reg <= x86asm.R15B:
		return int(reg-x86asm.AL) - highBytes, 1, false
	case reg >= x86asm.AX && reg <= x86asm.R15:
		return int(reg-x86asm.AX) % general, 2 + uint64(reg-x86asm.AX)/general, reg >= x86asm.EAX
	case reg >= x86asm.X0 && reg <= x86asm.X15:
		return firstVector + int(reg-x86asm.X0), 0, true
	default:
		return noRegister, uint64(reg), false
	}
}

var (
	onlyLook = []x86asm.Op{
		x86asm.CMP, x86asm.TEST, x86asm.BT, x86asm.PUSH, x86asm.CALL, x86asm.JMP, x86asm.DIV, x86asm.IDIV, x86asm.MUL,
		x86asm.COMISD, x86asm.COMISS, x86asm.UCOMISD, x86asm.UCOMISS,
	}
	overwrite = []x86asm.Op{
		x86asm.MOV, x86asm.MOVZX, x86asm.MOVSX, x86asm.MOVSXD, x86asm.LEA, x86asm.POP, x86asm.MOVD, x86asm.MOVQ,
		x86asm.MOVAPS, x86asm.MOVAPD, x86asm.MOVUPS, x86asm.MOVUPD, x86asm.MOVDQA, x86asm.MOVDQU, x86asm.CVTTSD2SI,
	}
	copyWhole = []x86asm.Op{x86asm.MOV, x86asm.MOVAPS, x86asm.MOVAPD, x86asm.MOVDQA}
	clearSelf = []x86asm.Op{x86asm.XOR, x86asm.PXOR, x86asm.XORPS, x86asm.XORPD}
)

func (m *machine) step(in *program.Instruction) bool {
	decoded, err := x86asm.Decode(in.Code, 64)
	if err != nil || decoded.Len != len(in.Code) || in.Enc != x86.Legacy || in.Flow() == x86.Syscall {
		return false
	}
	to, _, isWhole := registerOf(decoded.Args[0])
	if from, _, _ := registerOf(decoded.Args[1]); isWhole && from != noRegister && slices.Contains(copyWhole, decoded.Op) &&
		(in.Wide() || from >= firstVector) {
		m.registers[to] = value{print: m.registers[from].print, from: m.registers[from].from, use: isSet | isUnread}
		return true
	}
	print := m.printOperands(in, &decoded)
	reads, kills := in.FlagEffects()
	if reads != 0 {
		print = mix(print, m.read(flags))
	}
	print = m.useUnnamed(in, to, print)
	m.effects += print
	if kills != 0 {
		m.write(flags, print)
	}
	switch {
	case slices.Contains(onlyLook, decoded.Op) || decoded.Op == x86asm.IMUL && decoded.Args[1] == nil:
	case to != noRegister:
		m.write(to, print)
	case in.HasMem():
		m.stores = mix(m.stores, print)
	}
	return true
}

func (m *machine) printOperands(in *program.Instruction, decoded *x86asm.Inst) uint64 {
	var named print
	imm, disp := m.build.constantsOf(in, &named)
	print := mix(mix(uint64(decoded.Op)<<16|uint64(decoded.MemBytes)<<8|uint64(in.Prefix), imm), disp)
	for _, f := range named.callees {
		print = mix(print, m.pairing.identity(m.build, f))
	}
	clears := decoded.Args[0] == decoded.Args[1] && slices.Contains(clearSelf, decoded.Op)
	for i, operand := range decoded.Args {
		if memory, isMemory := operand.(x86asm.Mem); isMemory {
			print = mix(mix(print, uint64(i)<<8|uint64(memory.Scale)*min(uint64(memory.Index), 1)), m.stores)
			print = mix(mix(print, m.printRegister(memory.Base, true)), m.printRegister(memory.Index, true))
			continue
		}
		_, _, isWhole := registerOf(operand)
		isLost := isWhole && (clears || i == 0 && slices.Contains(overwrite, decoded.Op))
		print = mix(print, m.printRegister(operand, !isLost))
	}
	return print
}

func (m *machine) printRegister(operand x86asm.Arg, isRead bool) uint64 {
	r, size, _ := registerOf(operand)
	if r == noRegister || !isRead {
		return size
	}
	return mix(size, m.read(r))
}

// useUnnamed is for the registers that an instruction changes beside its first operand, as a division does. It may read those, and rax.
func (m *machine) useUnnamed(in *program.Instruction, named int, print uint64) uint64 {
	var changed []int
	for r := range firstVector {
		if in.Writes().Has(x86.Reg(r)) && r != named {
			changed = append(changed, r)
			print = mix(mix(print, m.read(r)), m.read(int(x86.RAX)))
		}
	}
	for _, r := range changed {
		m.write(r, mix(print, uint64(r)))
	}
	return print
}
