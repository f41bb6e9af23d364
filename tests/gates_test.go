package tests

import "testing"

// A library's calls of its own function go straight to the copy, but not if another module has replaced that function.
func TestReplacedFunctionStaysReplaced(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.write("library.c", `int value(int n) { return n + 1; }
		int called(int n) { return 10 * value(n); }
		int jumped(int n) { return value(2 * n); }`)
	b.write("other.c", "int value(int n) { return -n; }")
	b.write("program.c", `int main(void) { for (int i = 1; i < 3; i++) printf("%d %d ", called(i), jumped(i)); }`)
	b.sh(`gcc -O2 -fPIC -shared library.c -o libown.so; gcc -O2 -fPIC -shared other.c -o other.so
		gcc -w program.c -o program -L. -lown -Wl,-rpath,$PWD`)
	b.rewrite("program --lib libown")
	for _, binding := range []string{"", "1"} {
		b.expect(b.sh("LD_BIND_NOW=%s ./program.sieve", binding), "^20 3 30 5 $")
		b.expect(b.sh("LD_BIND_NOW=%s LD_PRELOAD=./other.so ./program.sieve", binding), "^-10 -2 -20 -4 $")
	}
}
