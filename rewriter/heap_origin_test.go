package rewriter

import (
	"encoding/hex"
	"testing"

	"github.com/sieverw/sieverw/internal/amd64/x86"
)

func TestPartOf(t *testing.T) {
	register := func(r x86.Reg, disp int32) x86.Mem { return x86.Mem{Base: r, Index: x86.NoReg, Disp: disp} }
	for name, c := range map[string]struct {
		code string
		want x86.Mem
	}{
		"nothing":                               {"", register(x86.RAX, 0)},
		"add $90, %rax":                         {"4883c05a", register(x86.RAX, -90)},
		"sub $8, %rax; add $4096, %rax":         {"4883e808480500100000", register(x86.RAX, -4088)},
		"add $8, %rax; mov (%rdi), %rax":        {"4883c008488b07", register(x86.RAX, 0)},
		"add $8, %eax":                          {"83c008", register(x86.RAX, 0)},
		"add $8, %rdx":                          {"4883c208", register(x86.RAX, 0)},
		"add %rdx, %rax":                        {"4801d0", register(x86.RDX, 0)},
		"add %rdx, %rax; mov $1, %edx":          {"4801d0ba01000000", register(x86.RAX, 0)},
		"add %rax, %rax":                        {"4801c0", register(x86.RAX, 0)},
		"lea 8(%rdi,%rsi,4), %rax":              {"488d44b708", register(x86.RDI, 0)},
		"lea (%rax,%rsi,4), %rax":               {"488d04b0", x86.Mem{Base: x86.NoReg, Index: x86.RSI, Shift: 2}},
		"lea 8(%rdi), %rax; mov $1, %edi":       {"488d4708bf01000000", register(x86.RAX, 0)},
		"lea 8(%rsp), %rax":                     {"488d442408", register(x86.RAX, 0)},
		"lea 0(%rip), %rax; lea 16(%rax), %rax": {"488d0500000000488d4010", register(x86.RAX, -16)},
	} {
		code, err := hex.DecodeString(c.code)
		if err != nil {
			t.Fatal(err)
		}
		var earlier []instruction
		for len(code) > 0 {
			var in instruction
			if !in.Decode(code) {
				t.Fatalf("%s does not decode", name)
			}
			earlier = append(earlier, in)
			code = code[in.Len:]
		}
		got := partOf(x86.RAX, earlier)
		if got.Base == x86.NoReg && got.Shift == 0 {
			got = register(got.Index, got.Disp)
		}
		if got != c.want {
			t.Errorf("after %s, the part is %+v; want %+v", name, got, c.want)
		}
	}
}
