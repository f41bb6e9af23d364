package diff

import (
	"slices"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/elftest"
	"github.com/sieverw/sieverw/internal/binary/program"
)

const oldSource = `
_start: call parse; call greet; call twin1; call twin2; call sum; hlt
parse:  test %edi, %edi; je done
check:  cmp $16, %esi; ja done
use:    mov (%rdx,%rsi), %eax
done:   ret
greet:  lea text(%rip), %rdi; ret
twin1:  mov $7, %eax; ret
twin2:  mov $7, %eax; ret
sum:    mov %edi, %eax
more:   add %esi, %eax; dec %edx; jne more
out:    ret
        .section .rodata
text:   .asciz "hello"`

func lifted(t *testing.T, source string) (*program.Module, *elftest.File) {
	file := elftest.Assemble(t, source)
	m, err := program.Lift(file.Path)
	if err != nil {
		t.Fatal(err)
	}
	return m, file
}

func TestCompare(t *testing.T) {
	old, oldFile := lifted(t, oldSource)
	for _, c := range []struct {
		name                            string
		edits                           []string // pairs of old and new text
		changed, blocks, added, removed string   // symbols
	}{
		{name: "nothing"},
		{name: "moved code and data", edits: []string{"parse: ", ".zero 256; parse: ", "text: ", ".zero 99; text: "}},
		{name: "padding in a function", edits: []string{"more: ", ".balign 32; more: "}},
		{name: "a constant", edits: []string{"$16", "$15"}, changed: "parse", blocks: "check"},
		{name: "a condition", edits: []string{"ja done", "jae done"}, changed: "parse", blocks: "check"},
		{name: "an edge alone", edits: []string{"je done", "je use"}, changed: "parse", blocks: "parse"},
		{name: "a string", edits: []string{"hello", "howdy"}, changed: "greet", blocks: "greet"},
		{name: "a register alone", edits: []string{"add %esi", "add %ecx"}, changed: "sum", blocks: "more"},
		{
			name:    "a constant, and registers elsewhere",
			edits:   []string{"$16", "$15", "test %edi, %edi", "test %ecx, %ecx"},
			changed: "parse", blocks: "check",
		},
		{name: "one of two twins", edits: []string{"twin2:  mov $7", "twin2:  mov $8"}, changed: "twin2", blocks: "twin2"},
		{name: "a new function", edits: []string{"greet: ", "fresh: imul %edi, %edi; ret; greet: "}, added: "fresh"},
		{
			name:    "a lost function",
			edits:   []string{"call greet; ", "", "greet:  lea text(%rip), %rdi; ret", ""},
			changed: "_start", removed: "greet",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			current, file := lifted(t, strings.NewReplacer(c.edits...).Replace(oldSource))
			result := Compare(old, current)
			var changed, partners, blocks []cfg.Addr
			for _, change := range result.Changed {
				changed = append(changed, change.Addr)
				partners = append(partners, change.OldAddr)
				blocks = append(blocks, change.BlockAddrs...)
			}
			expect(t, "changed", changed, file, c.changed)
			expect(t, "partners", partners, oldFile, c.changed)
			expect(t, "added", addrsOf(result.Added), file, c.added)
			expect(t, "removed", addrsOf(result.Removed), oldFile, c.removed)
			if c.blocks != "" {
				expect(t, "blocks", blocks, file, c.blocks)
			}
		})
	}
}

func addrsOf(functions []Function) (addrs []cfg.Addr) {
	for _, f := range functions {
		addrs = append(addrs, f.Addr)
	}
	return addrs
}

func expect(t *testing.T, what string, got []cfg.Addr, file *elftest.File, symbols string) {
	t.Helper()
	var want []cfg.Addr
	for symbol := range strings.FieldsSeq(symbols) {
		want = append(want, cfg.Addr(file.Addr(symbol)))
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %q at %v", what, got, symbols, want)
	}
}
