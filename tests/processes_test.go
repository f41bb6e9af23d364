package tests

import (
	"slices"
	"testing"

	"github.com/sieverw/sieverw/rewriter"
)

func TestAutoTakesEveryLibraryThatItCan(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.write("inner.c", "int inner(void) { return 3; }")
	b.write("odd.c", `int value = 4; __asm__(".text; .globl odd; odd: movabs value, %eax; ret");`)
	b.write("outer.c", "int inner(void), odd(void); int outer(void) { return 10 * inner() + odd(); }")
	b.write("main.c", "int outer(void); int main(void) { return outer(); }")
	b.sh(`library() { gcc -w -shared -fPIC -Wl,-rpath,$PWD -L. "$@"; }
		library inner.c -o libinner.so; library odd.c -Wl,-z,notext -o libodd.so; library outer.c -linner -lodd -o libouter.so
		gcc main.c -L. -louter -Wl,--no-as-needed,-rpath,$PWD -lm -o program`)
	var report rewriter.Report
	b.decode(b.must(sieverw, "rewrite", "program", "--lib", "auto", "--json"), &report)
	var names []string
	for _, m := range report.Modules {
		names = append(names, m.Name)
	}
	if !slices.Equal(names, []string{"program", "libouter.so", "libinner.so"}) || len(report.Notes) != 1 {
		t.Fatalf("it rewrote %q, with the notes %q", names, report.Notes)
	}
	b.expect(report.Notes[0], "libodd.so is left as it is: .* has relocations in its code")
	if o := b.run("./program.sieve"); o.code != 34 {
		t.Errorf("the copy gave %+v", o)
	}
	b.expect(b.run(sieverw, "rewrite", "program", "--lib", "auto", "--lib", "libodd").stderr, "libodd.so has relocations")
	b.expect(b.must(sieverw, "rewrite", "program", "--lib", "auto", "--lib", "libm"), "(?s)libouter.so.*libm.so.6")
}
