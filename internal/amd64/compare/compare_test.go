package compare

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/internal/amd64/asm"
	"github.com/sieverw/sieverw/internal/amd64/x86"
)

func decode(t *testing.T, digits string) []x86.Instruction {
	code, err := hex.DecodeString(strings.ReplaceAll(digits, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	var block []x86.Instruction
	for at := uint64(0); at < uint64(len(code)); at += uint64(block[len(block)-1].Len) {
		in := x86.Instruction{Addr: at}
		if !in.Decode(code[at:]) {
			t.Fatalf("cannot decode %s at %d", digits, at)
		}
		block = append(block, in)
	}
	return block
}

func TestSites(t *testing.T) {
	reg := func(r x86.Reg, size int) Operand { return Operand{At: asm.Reg(r), Size: size} }
	for text, c := range map[string]struct {
		code string
		want []Site
	}{
		"cmp $0x1234, %eax; je": {"3d34120000 7400", []Site{{A: reg(x86.RAX, 4), B: Operand{Constant: 0x1234}}}},
		"cmp %rsi, %rdi; jb":    {"4839f7 7200", []Site{{A: reg(x86.RDI, 8), B: reg(x86.RSI, 8), Ordered: true}}},
		"the same, turned":      {"483bfe 7500", []Site{{A: reg(x86.RDI, 8), B: reg(x86.RSI, 8)}}},
		"sub $0x30, %edi; cmp $9, %edi; ja": {"83ef30 83ff09 7700",
			[]Site{{Addr: 3, A: reg(x86.RDI, 4), B: Operand{Constant: 9}, Ordered: true, Bias: 0x30}}},
		"lea -0x41(%rdi), %eax; cmp $25, %al; ja": {"8d47bf 3c19 7700",
			[]Site{{Addr: 3, A: reg(x86.RAX, 1), B: Operand{Constant: 25}, Ordered: true, Bias: 0x41}}},
		"xor %rcx, %rax; or %rdx, %rax; jne": {"4831c8 4809d0 7500", []Site{{A: reg(x86.RAX, 8), B: reg(x86.RCX, 8)}}},
		"cmp %rsi, %rdi; setne %al; ret":     {"4839f7 0f95c0 c3", []Site{{A: reg(x86.RDI, 8), B: reg(x86.RSI, 8)}}},
		"cmp %rsi, %rdi; setb %al; jne":      {"4839f7 0f92c0 7500", []Site{{A: reg(x86.RDI, 8), B: reg(x86.RSI, 8), Ordered: true}}},
		"xor %eax, %eax; je":                 {"31c0 7400", nil},
		"sub %ecx, %eax; ret":                {"29c8 c3", nil},
		"cmp $1, %ah; je":                    {"80fc01 7400", nil},
		"sub %fs:0x28, %rdx; jne":            {"64482b142528000000 7500", nil},
	} {
		got := Sites(decode(t, c.code))
		if len(got) != len(c.want) || len(got) == 1 && got[0] != c.want[0] {
			t.Errorf("%s: got %+v, want %+v", text, got, c.want)
		}
	}
}

func TestAConstantHasItsOperandsSize(t *testing.T) {
	for code, want := range map[string]uint64{"80f9fe": 0xfe, "6683f9ff": 0xffff, "83f9ff": 0xffffffff, "4883f9ff": 1<<64 - 1, "83f90c": 12} {
		if got := Sites(decode(t, code))[0].Unsigned(); got != want {
			t.Errorf("%s: got %#x, want %#x", code, got, want)
		}
	}
}

func TestTestsResult(t *testing.T) {
	for code, want := range map[string]bool{"85c0": true, "4889c3 84c0": true, "83f800": true, "83f801": false, "85db": false} {
		if got := TestsResult(decode(t, code)); got != want {
			t.Errorf("%s: got %v", code, got)
		}
	}
}
