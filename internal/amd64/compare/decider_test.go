package compare

import (
	"testing"

	"github.com/sieverw/sieverw/internal/amd64/x86"
)

func TestWhatABranchGoesBy(t *testing.T) {
	for text, c := range map[string]struct {
		code                 string
		ok, withZero, result bool
	}{
		"test %eax, %eax; je":                   {"85c0 7400", true, true, true},
		"mov %eax, %ebx; test %ebx, %ebx; js":   {"89c3 85db 7800", true, true, true},
		"mov (%rbx), %eax; test %eax, %eax; je": {"8b03 85c0 7400", true, true, false},
		"test $4, %cl; jne":                     {"f6c104 7500", true, false, false},
		"cmp $-1, %eax; je":                     {"83f8ff 7400", true, false, true},
		"nop; je":                               {"90 7400", false, false, false},
	} {
		block := decode(t, c.code)
		if _, withZero, ok := Decider(block); ok != c.ok || withZero != c.withZero || ReadsResult(block) != c.result {
			t.Errorf("%s: found %v, with zero %v, by the result %v", text, ok, withZero, ReadsResult(block))
		}
	}
}

func TestValuesThatMayBreakABlock(t *testing.T) {
	// mov (%rdi,%rsi,4), %eax; lea (%rdi,%rdx), %rbx; div %ecx; mov %eax, 8(%rsp); mov %eax, (%rbx)
	block := decode(t, "8b04b7 488d1c17 f7f1 89442408 8903")
	if got := Indexes(block); len(got) != 1 || got[0].A.At.Register() != x86.RSI {
		t.Errorf("the indexes are %+v", got)
	}
	if got := Divisors(block); len(got) != 1 || got[0].A.At.Register() != x86.RCX || got[0].A.Size != 4 {
		t.Errorf("the divisors are %+v", got)
	}
	if got := Accesses(block); len(got) != 2 || got[0].Addr != 0 || got[1].Addr != 13 {
		t.Errorf("the accesses are %+v", got)
	}
}
