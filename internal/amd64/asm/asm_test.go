package asm

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/arch/x86/x86asm"

	"github.com/sieverw/sieverw/internal/amd64/x86"
)

const base = 0x10000

// assemble gives the code for the address base. Addresses are their own symbols.
func assemble(write func(*Assembler)) []byte {
	var a Assembler
	var code Code
	write(&a)
	a.Finish(&code)
	code.Link(base, func(s Symbol) uint64 { return uint64(s) })
	return code.Bytes
}

// show disassembles with x86asm, which shares nothing with this package.
func show(t *testing.T, code []byte) string {
	var lines []string
	for at := 0; at < len(code); {
		in, err := x86asm.Decode(code[at:], 64)
		if err != nil {
			t.Fatalf("% x: %v", code, err)
		}
		lines = append(lines, x86asm.GNUSyntax(in, base+uint64(at), nil))
		at += in.Len
	}
	return strings.Join(lines, "; ")
}

func decode(t *testing.T, code []byte) *x86.Inst {
	t.Helper()
	in := &x86.Inst{}
	if !in.Decode(code) {
		t.Fatalf("% x is no instruction", code)
	}
	return in
}

func TestInstructions(t *testing.T) {
	indexed := Mem(x86.Mem{Base: x86.R13, Index: x86.R9, Shift: 2})
	inThread := Mem(x86.Mem{Base: x86.RAX, Index: x86.NoReg, Prefix: x86.SegFS})
	for want, write := range map[string]func(*Assembler){
		"movzbl (%rsp),%eax":       func(a *Assembler) { a.Load(1, x86.RAX, Stack(0)) },
		"movzwl 0x8(%rsp),%r8d":    func(a *Assembler) { a.Load(2, x86.R8, Stack(8)) },
		"mov %fs:(%rax),%rcx":      func(a *Assembler) { a.Load(8, x86.RCX, inThread) },
		"lea (%rax),%rcx":          func(a *Assembler) { a.Lea(x86.RCX, inThread) },
		"movsxd (%r13,%r9,4),%rax": func(a *Assembler) { a.LoadSigned(x86.RAX, indexed) },
		"cmovne %r15,%r11":         func(a *Assembler) { a.LoadIf(x86.NotEqual, x86.R11, Reg(x86.R15)) },
		"mov %al,0x88(%rsp)":       func(a *Assembler) { a.Store(1, Stack(8).Pushed(128), x86.RAX) },
		"mov %dx,0x8(%rbx)":        func(a *Assembler) { a.Store(2, Offset(x86.RBX, 8).Pushed(128), x86.RDX) },
		"and $0xfff,%eax":          func(a *Assembler) { a.Mask(x86.RAX, 0xfff) },
		"movb $0x7f,-0x1(%rsp)":    func(a *Assembler) { a.StoreByte(Stack(-1), 0x7f) },
		"movl $0x0,-0x4(%rsp)":     func(a *Assembler) { a.StoreZero(Stack(-4)) },
		"incb (%r10)":              func(a *Assembler) { a.Inc(1, Offset(x86.R10, 0)) },
		"add %rcx,%rax":            func(a *Assembler) { a.Add(x86.RAX, Reg(x86.RCX)) },
		"sub %rcx,%rax":            func(a *Assembler) { a.Sub(x86.RAX, Reg(x86.RCX)) },
		"cmp (%rsp),%r10d":         func(a *Assembler) { a.Compare(4, x86.R10, Stack(0)) },
		"cmp $0x1234,%rax":         func(a *Assembler) { a.CompareConstant(Reg(x86.RAX), 0x1234) },
		"push %r9":                 func(a *Assembler) { a.Push(Reg(x86.R9)) },
		"pushq $0x7":               func(a *Assembler) { a.PushConstant(7) },
		"pop %rdi":                 func(a *Assembler) { a.Pop(x86.RDI) },
		"lea -0x80(%rsp),%rsp":     func(a *Assembler) { a.MoveStack(-128) },
		"retq $0x80":               func(a *Assembler) { a.ReturnAndPop(128) },
		"callq 0x20000":            func(a *Assembler) { a.Call(0x20000) },
		"ja 0x400":                 func(a *Assembler) { a.BranchOut(x86.Above, 0x400) },
		"jmp *%r11":                func(a *Assembler) { a.JumpThrough(Reg(x86.R11)) },
		"ud2":                      (*Assembler).Trap,
	} {
		if got := show(t, assemble(write)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEveryMemoryOperandDecodesAsItself(t *testing.T) {
	for baseReg := x86.NoReg; baseReg <= x86.R15; baseReg++ {
		for index := x86.NoReg; index <= x86.R15; index++ {
			if index == x86.RSP {
				continue // it cannot be an index
			}
			for _, disp := range []int32{0, 127, 128, -128, -129, 1 << 30} {
				m := x86.Mem{Base: baseReg, Index: index, Disp: disp}
				if index != x86.NoReg {
					m.Shift = uint8(index) % 4
				}
				code := assemble(func(a *Assembler) { a.Load(8, x86.R14, Mem(m)) })
				in := decode(t, code)
				if in.Mem() != m || in.Reg() != x86.R14 || int(in.Len) != len(code) {
					t.Fatalf("%+v became %s", m, show(t, code))
				}
			}
		}
	}
}

func TestSymbolsCountFromTheEndOfTheInstruction(t *testing.T) {
	const symbol = 0x5000
	for _, write := range []func(*Assembler){
		func(a *Assembler) { a.Inc(1, At(symbol)) },
		func(a *Assembler) { a.CompareZero(1, At(symbol)) },
		func(a *Assembler) { a.StoreZero(At(symbol)) },
	} {
		code := assemble(write)
		if named := decode(t, code).RIPTarget(base); named != symbol {
			t.Errorf("%s names %#x", show(t, code), named)
		}
	}
}

func TestMoveWithDisplacement(t *testing.T) {
	for original, want := range map[string]string{
		"\x48\x63\x04\x82":             "movsxd 0x1000(%rdx,%rax,4),%rax",
		"\x49\x63\x44\x85\x00":         "movsxd 0x1000(%r13,%rax,4),%rax",
		"\xff\x24\xc5\x00\x20\x40\x00": "jmpq *0x1000(,%rax,8)",
	} {
		in := decode(t, []byte(original))
		code := assemble(func(a *Assembler) { a.MoveWithDisplacement(in, []byte(original), 0x1000) })
		if got := show(t, code); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMoveLoop(t *testing.T) {
	loop := []byte("\xe2\xf0")
	code := assemble(func(a *Assembler) {
		otherwise := a.NewLabel()
		a.MoveLoop(decode(t, loop), loop, otherwise)
		a.Trap()
		a.Bind(otherwise)
	})
	if got, want := show(t, code), "loop 0x10007; jmpq 0x10009; ud2"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestJump(t *testing.T) {
	for _, short := range []bool{false, true} {
		for _, to := range []uint64{base - 126, base, base + 129} {
			if got := decode(t, Jump(base, to, short)).Target(base); got != to {
				t.Errorf("a jump to %#x goes to %#x", to, got)
			}
		}
	}
}

// Each piece is a label, a branch to some other piece, a call of a symbol, and padding.
func TestBranchesLandOnTheirLabels(t *testing.T) {
	const pieces, callee = 24, 0x400
	random := rand.New(rand.NewPCG(1, 2))
	var a Assembler
	sizes := map[uint8]int{}
	for range 300 {
		a.Reset(pieces)
		var targets [pieces]Label
		for i := range targets {
			targets[i] = Label(random.IntN(pieces))
			a.Bind(Label(i))
			a.Branch(x86.Cond(random.IntN(int(Always)+1)), targets[i], i == 0)
			a.Call(callee)
			a.Raw(bytes.Repeat([]byte{0x90}, random.IntN(30)))
		}
		least := a.Since(0)
		code := Code{Bytes: []byte("earlier code")}
		a.Finish(&code)
		code.Link(0, func(s Symbol) uint64 { return uint64(s) })
		if size := len(code.Bytes) - a.Offset(0); size < least {
			t.Fatalf("%d bytes, though %d were promised", size, least)
		}
		for i, to := range targets {
			at := uint64(a.Offset(Label(i)))
			branch := decode(t, code.Bytes[at:])
			call := decode(t, code.Bytes[branch.Next(at):])
			if branch.Target(at) != uint64(a.Offset(to)) || call.Target(branch.Next(at)) != callee {
				t.Fatalf("piece %d is wrong in %s", i, show(t, code.Bytes[a.Offset(0):]))
			}
			if i == 0 && branch.Len == ShortJumpSize {
				t.Fatal("a branch that must stay long was shortened")
			}
			sizes[branch.Len]++
		}
	}
	if sizes[ShortJumpSize] == 0 || sizes[JumpSize] == 0 {
		t.Errorf("branches by size: %v", sizes)
	}
}

// FuzzMove checks that a moved instruction is the same one, and names the same address.
func FuzzMove(f *testing.F) {
	f.Add([]byte("\x48\x8d\x05\x10\x00\x00\x00"))
	f.Add([]byte("\xc7\x05\xf0\xff\xff\xff\x01\x00\x00\x00"))
	f.Add([]byte("\xc4\xe3\x7d\x0f\x05\x00\x01\x00\x00\x04"))
	f.Fuzz(func(t *testing.T, code []byte) {
		const from = base + 0x1234
		var in x86.Inst
		if !in.Decode(code) {
			return
		}
		moved := *decode(t, assemble(func(a *Assembler) { a.Move(&in, code, from) }))
		if in.RIPRelative() {
			in.Disp += from - base
		}
		if moved != in {
			t.Errorf("%+v became %+v", in, moved)
		}
	})
}
