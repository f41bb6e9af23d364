package lift

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/internal/binary/elftest"
	"github.com/sieverw/sieverw/internal/binary/image"
)

// lifted is a stripped program's graph, whose parts a test names by the symbols that it had.
type lifted struct {
	*Program
	*testing.T
	file *elftest.File
}

func nothingShared(string) bool { return false }

func liftFile(t *testing.T, file *elftest.File) lifted {
	t.Helper()
	p, err := Lift(file.Image, "program", nothingShared)
	if err != nil {
		t.Fatal(err)
	}
	return lifted{p, t, file}
}

func liftAssembly(t *testing.T, source string) lifted {
	t.Helper()
	return liftFile(t, elftest.Assemble(t, source))
}

func (l lifted) id(symbol string) cfg.BlockID {
	l.Helper()
	addr := cfg.Addr(l.file.Addr(symbol))
	id := slices.IndexFunc(l.Blocks, func(b cfg.Block) bool { return b.Addr == addr && b.Size > 0 })
	if id < 0 {
		l.Fatalf("no block starts at %s", symbol)
	}
	return cfg.BlockID(id)
}

func (l lifted) block(symbol string) *cfg.Block       { return &l.Blocks[l.id(symbol)] }
func (l lifted) function(symbol string) *cfg.Function { return &l.Funcs[l.block(symbol).Func] }
func (l lifted) detail(symbol string) *Detail         { return &l.Details[l.block(symbol).Func] }

func (l lifted) expectFunctions(symbols ...string) {
	l.Helper()
	var got, want []cfg.Addr
	for _, f := range l.Funcs {
		got = append(got, f.Addr)
	}
	for _, symbol := range symbols {
		want = append(want, cfg.Addr(l.file.Addr(symbol)))
	}
	if !slices.Equal(got, want) {
		l.Errorf("functions at %v, want %v at %v", got, symbols, want)
	}
}

func (l lifted) expectExit(symbol string, exit cfg.Exit, successors ...string) {
	l.Helper()
	var want []cfg.BlockID
	for _, to := range successors {
		want = append(want, l.id(to))
	}
	if b := l.block(symbol); b.Exit != exit || !slices.Equal(b.Succs, want) {
		l.Errorf("%s has exit %d to %v, want %d to %v", symbol, b.Exit, b.Succs, exit, want)
	}
}

func TestBlocksAndEdges(t *testing.T) {
	l := liftAssembly(t, `
		_start: call count
		after:  hlt
		count:  xor %eax, %eax
		again:  inc %eax; cmp $9, %eax; jne again
		tail:   jmp leaf
		        .balign 16
		leaf:   ret`)
	l.expectFunctions("_start", "count", "leaf")
	l.expectExit("_start", cfg.Call, "after")
	l.expectExit("after", cfg.Stop)
	l.expectExit("count", cfg.Jump, "again")
	l.expectExit("again", cfg.Branch, "again", "tail")
	l.expectExit("tail", cfg.Jump, "leaf")
	l.expectExit("leaf", cfg.Return)
	if cfg.BlockID(l.block("_start").Callee) != l.id("count") || l.Entry != l.id("_start") || !l.Static {
		t.Errorf("got %+v", l.Module)
	}
}

func TestCallThatNeverReturnsEndsItsFunction(t *testing.T) {
	l := liftAssembly(t, `
		_start: call die
		next:   mov $1, %eax; ret
		spin:   jmp spin
		die:    call spin
		last:   ret`)
	l.expectFunctions("_start", "next", "spin", "die", "last")
	l.expectExit("_start", cfg.Call)
}

func TestJumpTables(t *testing.T) {
	for name, source := range map[string]string{
		"absolute": `pick: jmp *table(,%rdi,8)
			.section .rodata; table: .quad one, two, one; beyond: .quad _start; .text`,
		"relative": `pick: lea table(%rip), %rdx; movslq (%rdx,%rdi,4), %rax; add %rdx, %rax; jmp *%rax
			.section .rodata; table: .long one-table, two-table, one-table; beyond: .long _start-table; .text`,
	} {
		t.Run(name, func(t *testing.T) {
			l := liftAssembly(t, `
				_start: lea beyond(%rip), %rsi; call choose; hlt
				choose: cmp $2, %edi; ja none
				`+source+`
				one:  inc %eax; ret
				two:  dec %eax
				none: ret`)
			l.expectFunctions("_start", "choose")
			l.expectExit("pick", cfg.Switch, "one", "two")
			if table := l.detail("pick").Tables[0]; table.Addr != l.file.Addr("table") || len(table.Targets) != 3 {
				t.Errorf("got %+v", table)
			}
		})
	}
}

func TestComputedJumpAndTailCall(t *testing.T) {
	l := liftAssembly(t, `
		_start: call run; call pass; hlt
		run:    .cfi_startproc; push %rbx; .cfi_adjust_cfa_offset 8; jmp *(%rdi)
		label:  pop %rbx; ret; .cfi_endproc
		pass:   .cfi_startproc; jmp *(%rdi); .cfi_endproc
		        .data; .quad label`)
	l.expectExit("run", cfg.JumpComputed)
	l.expectExit("pass", cfg.JumpIndirect)
	if labels := l.detail("run").Labels; !slices.Equal(labels, []uint64{l.file.Addr("label")}) {
		t.Errorf("labels at %#x", labels)
	}
}

func TestPointersGapsAndData(t *testing.T) {
	l := liftAssembly(t, `
		_start:  mov table(%rip), %eax; call *hook(%rip); hlt
		         .balign 16
		pointed: mov $1, %eax; ret
		         .balign 16
		unused:  mov $2, %eax; ret
		         .balign 16
		table:   mov $3, %eax; ret
		         .data; hook: .quad pointed`)
	l.expectFunctions("_start", "pointed", "unused")
	if !l.function("pointed").Taken || l.function("unused").Taken {
		t.Errorf("got %+v", l.Funcs)
	}
	if !l.detail("pointed").Guessed || l.detail("_start").Guessed {
		t.Errorf("got %+v", l.Details)
	}
}

func TestANumberThatPointsIntoAnInstructionIsNoFunction(t *testing.T) {
	l := liftAssembly(t, `
		_start:  call *hook(%rip); hlt
		         .balign 16
		late:    mov $0xc301b0, %eax; ret
		         .balign 16
		pointed: call late; ret
		         .data; hook: .quad pointed; number: .quad late + 1`)
	l.expectFunctions("_start", "late", "pointed")
}

func TestColdPartBelongsToItsFunction(t *testing.T) {
	l := liftAssembly(t, `
		_start: call hot; hlt
		hot:    .cfi_startproc; push %rbx; .cfi_adjust_cfa_offset 8; test %edi, %edi; jne cold
		warm:   pop %rbx; ret; .cfi_endproc
		        .section .text.unlikely, "ax"
		cold:   .cfi_startproc; .cfi_def_cfa_offset 16; xor %eax, %eax; jmp warm; .cfi_endproc`)
	l.expectFunctions("_start", "hot")
	l.expectExit("hot", cfg.Branch, "cold", "warm")
	if parts := l.detail("cold").Parts; len(parts) != 2 {
		t.Errorf("got %+v", parts)
	}
}

func TestLiveFlags(t *testing.T) {
	l := liftAssembly(t, `
		_start: cmp %esi, %edi; jb carry
		equal:  je dead
		callee: call passes
		uses:   adc $0, %eax
		dead:   xor %eax, %eax; hlt
		carry:  sbb %eax, %eax; hlt
		passes: mov $1, %ecx; ret`)
	for symbol, want := range map[string]x86.Flags{
		"_start": 0, "equal": x86.AllFlags, "carry": x86.Carry, "dead": 0, "passes": x86.Carry,
	} {
		if got := l.LiveIn[l.id(symbol)]; got != want {
			t.Errorf("at %s, flags %b are live, want %b", symbol, got, want)
		}
	}
}

func TestWhatMayBeDoneToAFunction(t *testing.T) {
	l := liftAssembly(t, `
		_start: call tiny; call next; call read; call prints; mov read(%rip), %eax; hlt
		tiny:   ret
		next:   ret
		        .balign 16
		read:   mov $1, %eax; ret
		inline: pop %rsi; jmp *%rsi
		prints: call inline; .asciz "text"; ret`)
	if room := l.detail("tiny").Room; room != 1 {
		t.Errorf("%d bytes of room in a function of one", room)
	}
	if room := l.detail("next").Room; room != l.file.Addr("read")-l.file.Addr("next") {
		t.Errorf("%d bytes of room, which should take in the padding", room)
	}
	if !l.detail("read").ReadAsData || !strings.Contains(l.detail("prints").Leave, "return address") {
		t.Errorf("got %+v and %+v", l.detail("read"), l.detail("prints"))
	}
}

const compiled = `
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
jmp_buf back;
__attribute__((noinline)) void leave(int n) { if (n > 3) longjmp(back, 1); }
__attribute__((constructor)) void early(void) { puts("early"); }
int main(int argc, char **argv) {
  if (setjmp(back)) abort();
  leave(argc);
}`

// imported returns the blocks that call an import.
func (l lifted) imported(name string) (blocks []cfg.Block) {
	for _, b := range l.Blocks {
		if (b.Exit == cfg.CallImport || b.Exit == cfg.JumpImport) && l.Imports[b.Callee].Name == name {
			blocks = append(blocks, b)
		}
	}
	return blocks
}

func TestCompiledPrograms(t *testing.T) {
	for _, command := range []string{
		"gcc -O2", "gcc -O0 -fno-pie -no-pie", "gcc -O2 -fno-plt", "clang -O2",
		"gcc -O2 -mcmodel=large", "gcc -O0 -mcmodel=large -fno-pie -no-pie", "gcc -O2 -mcmodel=large -fPIC -no-pie",
		"clang -O0 -mcmodel=large", "clang -O2 -mcmodel=large -fuse-ld=lld", "clang -O2 -mcmodel=large -fno-pie -no-pie",
	} {
		t.Run(command, func(t *testing.T) {
			l := liftFile(t, elftest.Build(t, command, "program.c", compiled))
			if l.Main != l.id("main") || l.function("main").Taken || !slices.Contains(l.Early, l.id("early")) {
				t.Errorf("main is block %d, and the constructors are %v", l.Main, l.Early)
			}
			if calls := l.imported("_setjmp"); len(calls) != 1 || calls[0].Traits != cfg.ReturnsTwice {
				t.Errorf("calls of setjmp: %+v", calls)
			}
			if calls := l.imported("abort"); len(calls) != 1 || len(calls[0].Succs) > 0 {
				t.Errorf("calls of abort: %+v", calls)
			}
			callsLeave := func(b cfg.Block) bool { return b.Exit == cfg.Call && cfg.BlockID(b.Callee) == l.id("leave") }
			if main := l.function("main"); !slices.ContainsFunc(l.Blocks[main.Entry:main.End], callsLeave) {
				t.Error("main does not call leave")
			}
		})
	}
}

func TestCallsThroughConstants(t *testing.T) {
	l := liftAssembly(t, `
		_start:   sub $24, %rsp; movabs $one, %rbx; mov %rbx, (%rsp); mov %rbx, 16(%rsp)
		again:    call *%rbx
		test:     test %eax, %eax; jne again
		spilled:  call *(%rsp)
		          lea 8(%rsp), %rdi; call two
		variable: call *16(%rsp)
		          test %eax, %eax; je either; movabs $two, %rbx
		either:   call *%rbx
		          call given; hlt
		one:      ret
		two:      ret
		given:    test %esi, %esi; je argument; movabs $one, %rdi
		argument: call *%rdi; ret`)
	for symbol, exit := range map[string]cfg.Exit{
		"again": cfg.Call, "spilled": cfg.Call,
		"variable": cfg.CallIndirect, "either": cfg.CallIndirect, "argument": cfg.CallIndirect,
	} {
		if b := l.block(symbol); b.Exit != exit || exit == cfg.Call && cfg.BlockID(b.Callee) != l.id("one") {
			t.Errorf("%s: %+v", symbol, b)
		}
	}
}

// Each round finds only one more of these functions, and looks at all that came before.
func TestWorkIsBounded(t *testing.T) {
	im, err := image.Parse(elftest.Flat(bytes.Repeat([]byte("\x31\xc0\xc3"), 1<<20)))
	if err != nil {
		t.Fatal(err)
	}
	const allowance = 1 << 20
	l := newLifter(im, "row", nothingShared)
	l.effort.left.Store(allowance)
	_, err = l.lift()
	if overdrawn := -l.effort.left.Load(); !errors.Is(err, errTangled) || overdrawn > allowance/10 {
		t.Errorf("got %v, %d steps past the allowance", err, overdrawn)
	}
}

// FuzzLift takes any bytes for code. Each block that it finds must be whole instructions in the file.
func FuzzLift(f *testing.F) {
	f.Add([]byte("\xe8\x01\x00\x00\x00\xf4\x85\xff\x74\xfc\xc3"))
	f.Add([]byte("\xff\x24\xfd\x08\x10\x40\x00\xc3\x07\x10\x40\x00\x00\x00\x00\x00"))
	f.Add([]byte("\x53\x48\x01\xd0\xff\xe0\x90\x5b\xc3"))
	f.Fuzz(func(t *testing.T, code []byte) {
		im, err := image.Parse(elftest.Flat(code))
		if err != nil {
			return
		}
		p, err := Lift(im, "program", nothingShared)
		if err != nil {
			return
		}
		for _, b := range p.Blocks {
			rest := im.Bytes(uint64(b.Addr), uint64(b.Size))
			var in x86.Inst
			for in.Decode(rest) {
				rest = rest[in.Len:]
			}
			if len(rest) > 0 || b.Size > 0 && rest == nil || b.Exit == cfg.Branch && len(b.Succs) != 2 {
				t.Errorf("block %+v", b)
			}
		}
	})
}
