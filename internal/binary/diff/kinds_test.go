package diff

import (
	"slices"
	"strings"
	"testing"
)

const source = `
_start: call copy; call assert; call look; call count; call more; call most; lea table(%rip), %rdi; hlt
copy:   push %rbx; mov %rdi, %rbx; mov (%rsi), %r10; mov 8(%rsi), %r11; sub %r11, %r10; cmp $16, %r10; ja long
short:  mov %r10, (%rbx); mov $1, %eax; pop %rbx; ret
long:   xor %eax, %eax; pop %rbx; ret
assert: lea file(%rip), %rdi; mov $120, %esi; mov $3, %edx; call log; ret
log:    mov %edx, (%rdi,%rsi); ret
look:   lea digits(%rip), %rax; movzbl (%rax,%rdi), %eax; ret
count:  incl first(%rip); ret
more:   addl $2, first(%rip); ret
most:   addl $3, first(%rip); addl $3, second(%rip); ret
one:    .cfi_startproc; lea 1(%rdi), %eax; imul %esi, %eax; ret; .cfi_endproc
two:    .cfi_startproc; mov %edi, %eax; shl $3, %eax; ret; .cfi_endproc
        .section .rodata
file:   .asciz "src/parse.c"
digits: .byte 1, 2, 3, 4, 5, 6, 7, 8, 9
opens:  .asciz "open"
shuts:  .asciz "shut"
        .data
        .balign 8
table:  .quad opens, one, shuts, two
first:  .long 0
second: .long 0`

const (
	shortWay = "short:  mov %r10, (%rbx); mov $1, %eax; pop %rbx; ret\n"
	longWay  = "long:   xor %eax, %eax; pop %rbx; ret\n"
	oneLine  = "one:    .cfi_startproc; lea 1(%rdi), %eax; imul %esi, %eax; ret; .cfi_endproc\n"
	twoLine  = "two:    .cfi_startproc; mov %edi, %eax; shl $3, %eax; ret; .cfi_endproc\n"
)

func TestWhatIsNoChange(t *testing.T) {
	old, _ := lifted(t, source)
	for name, edits := range map[string][]string{
		"a line number":      {"$120", "$123"},
		"other registers":    {"%rbx", "%r12", "%r10", "%r11", "%r11", "%r10"},
		"reordered blocks":   {"ja long\n" + shortWay + longWay, "jbe short\n" + longWay + shortWay},
		"swapped functions":  {oneLine + twoLine, twoLine + oneLine},
		"moved data":         {"digits:", ".zero 7; digits:", "table: ", ".zero 64; table: "},
		"swapped two others": {"first:  .long 0\nsecond:", "second:  .long 0\nfirst:"},
	} {
		current, _ := lifted(t, strings.NewReplacer(edits...).Replace(source))
		if r := Compare(old, current); len(r.Changed)+len(r.Added)+len(r.Removed) > 0 {
			t.Errorf("%s: got %+v", name, r)
		}
	}
}

func TestKindsOfChange(t *testing.T) {
	old, _ := lifted(t, source)
	for _, c := range []struct {
		edits            []string
		function, listed string
		signs            []Sign
	}{
		{[]string{"sub %r11, %r10", "sub %r10, %r11"}, "copy", "", nil},
		{[]string{"mov %r10, (%rbx)", "mov %r11, (%rbx)"}, "copy", "", nil},
		{[]string{"mov %rdi, %rbx", "mov %rdx, %rbx"}, "copy", "", nil},
		{[]string{"ja long", "jbe long"}, "copy", "", nil},
		{[]string{"$16", "$8"}, "copy", "cmp r10, 0x8", []Sign{ChangedBound}},
		{[]string{"short: ", "short: cmp %rdx, %r10; jae long;"}, "copy", "cmp r10, rdx", []Sign{NewBound}},
		{[]string{"short: ", "short: test %rbx, %rbx; je long;"}, "copy", "test rbx, rbx", []Sign{NewNullCheck}},
		{[]string{"$3, %edx", "$4, %edx"}, "assert", "mov edx, 0x4", nil},
		{[]string{"6, 7", "6, 0"}, "look", "data 00 08 09", []Sign{ChangedTable}},
		{[]string{"incl first", "incl second"}, "count", "", []Sign{OtherVariable}},
		{[]string{"opens, one, shuts, two", "opens, two, shuts, one"}, "_start", "pointer to", []Sign{ChangedTable}},
		{[]string{oneLine, "", "count: ", strings.Replace(oneLine, "imul", "sub", 1) + "count: "}, "one", "sub eax, esi", nil},
	} {
		current, file := lifted(t, strings.NewReplacer(c.edits...).Replace(source))
		r := Compare(old, current)
		if len(r.Changed) != 1 || len(r.Added)+len(r.Removed) > 0 || uint64(r.Changed[0].Addr) != file.Addr(c.function) {
			t.Errorf("%q: got %+v", c.edits, r)
			continue
		}
		isListed := func(l Line) bool { return l.Differs && strings.HasPrefix(l.Text, c.listed) }
		if got := r.Changed[0]; !slices.Equal(got.Signs, c.signs) || c.listed != "" && !slices.ContainsFunc(got.After, isListed) {
			t.Errorf("%q: got %+v", c.edits, got)
		}
	}
}

func TestWhatLooksLikeAFixComesFirst(t *testing.T) {
	old, _ := lifted(t, source)
	current, file := lifted(t, strings.NewReplacer("$1, %eax", "$2, %eax", "look: ", "look: cmp $9, %rdi; jb fits; ret; fits:").Replace(source))
	if r := Compare(old, current); len(r.Changed) != 2 || uint64(r.Changed[0].Addr) != file.Addr("look") {
		t.Errorf("got %+v", r)
	}
}
