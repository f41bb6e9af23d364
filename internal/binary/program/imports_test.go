package program

import (
	"slices"
	"testing"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/elftest"
)

func TestImportsThatShareOneFarCall(t *testing.T) {
	file := elftest.Build(t, "gcc -no-pie", "shared.s", `
		.globl main
		main:    push %rbx; movabs $puts, %rbx
		plain:   call *%rbx
		         test %eax, %eax; je second
		first:   movabs $rmdir, %rax; jmp common
		second:  movabs $unlink, %rax
		common:  call *%rax
		         pop %rbx; ret
		address: movabs $chdir, %rax; ret`)
	m, err := Lift(file.Path)
	if err != nil {
		t.Fatal(err)
	}
	want := map[string][]string{"puts": {"plain"}, "rmdir": {"first"}, "unlink": {"second"}, "chdir": nil}
	for name, symbols := range want {
		calls := m.ImportCalls(func(called string) bool { return called == name })
		isAt := func(call ImportCall, symbol string) bool { return call.Addr == cfg.Addr(file.Addr(symbol)) }
		if !slices.EqualFunc(calls, symbols, isAt) {
			t.Errorf("%s is called at %v, want %v", name, calls, symbols)
		}
	}
}
