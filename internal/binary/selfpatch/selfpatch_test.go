package selfpatch

import (
	"testing"

	"github.com/sieverw/sieverw/internal/binary/elftest"
	"github.com/sieverw/sieverw/internal/binary/lift"
)

const prelude = `
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#define APART __attribute__((noinline))
#define PAGE(p) ((void *)((uintptr_t)(p) & -4096))
#define RWX (PROT_READ | PROT_WRITE | PROT_EXEC)
APART int check(int n) { return n > 7; }
`

func TestFind(t *testing.T) {
	for name, c := range map[string]struct {
		patches       bool
		source, flags string
	}{
		"in one function": {true, `int main(void) { mprotect(PAGE(check), 8192, RWX); *(char *)check = 0xc3; }`, ""},
		"through helpers": {true, `
			APART char *page_of(char *p) { return p - (uintptr_t)p % sysconf(_SC_PAGESIZE); }
			APART int protect(void *p, int how) { return mprotect(page_of(p), 4096, how); }
			APART void hook(int n, void *at) { if (n) protect(at, PROT_READ | PROT_WRITE); }
			int main(int argc, char **argv) { hook(argc, check); }`, ""},
		"through a variable": {true, `
			void *place;
			APART void apply(void) { mprotect(PAGE(place), 4096, RWX); }
			int main(void) { place = check; puts(""); apply(); }`, ""},
		"from a table": {true, `
			struct { void *at; char byte; } fixes[] = {{check, 1}, {check + 1, 2}};
			int main(int argc, char **argv) { 
				for (int i = 0; i < argc; i++) mprotect(PAGE(fixes[i].at), 4096, RWX);
			}`, ""},
		"the whole segment": {true, `
			extern char __executable_start[], etext[];
			int main(void) { mprotect(__executable_start, etext - __executable_start, RWX); }`, ""},
		"its own caller": {true, `
			APART void once(void) { mprotect(PAGE(__builtin_return_address(0)), 4096, RWX); }
			int main(void) { once(); puts(""); }`, ""},
		"rounded by division": {true, `int main(int argc, char **argv) {
			uintptr_t size = getpagesize();
			if (argc > 3) for (int i = 0; i < argc; i++) puts(argv[i]);
			label: mprotect((void *)((uintptr_t)&&label / size * size), size, RWX); }`, ""},
		"by syscall": {true, `int main(void) { syscall(SYS_mprotect, PAGE(check), 4096, RWX); }`, ""},
		"statically": {true, `int main(void) { mprotect(PAGE(check), 4096, RWX); }`, "-static"},
		"unlocked by a search": {true, `int main(void) {
			void *start; fscanf(fopen("/proc/self/maps", "r"), "%p", &start);
			mprotect(start, 1 << 16, RWX); memcpy(check, "\x31\xc0\xc3", 3); }`, ""},
		"through its memory file": {true, `int main(void) {
			pwrite(open("/proc/self/mem", O_RDWR), "\xc3", 1, (off_t)check); }`, ""},
		"in a writable section": {true, `
			asm(".pushsection .smc, \"awx\"; soft: mov $1, %eax; ret; .popsection");
			int soft(void);
			int main(void) { ((volatile char *)soft)[1] = 2; return soft(); }`, ""},

		"a JIT": {false, `int main(void) {
			char *code = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
			memcpy(code, check, 16); code[16] = 0xe9; *(int *)(code + 17) = (char *)check - (code + 21);
			mprotect(code, 4096, RWX); return ((int (*)(int))code)(1); }`, ""},
		"a JIT in a static buffer": {false, `
			_Alignas(4096) char code[4096];
			int main(void) { *(void **)code = check; mprotect(code, 4096, RWX); }`, "-static"},
		"a guard on its data": {false, `int n; int main(void) { mprotect(PAGE(&n), 4096, PROT_READ | PROT_WRITE); }`, ""},
		"a seal on its code":  {false, `int main(void) { mprotect(PAGE(check), 4096, PROT_EXEC); }`, ""},
	} {
		for _, command := range []string{"gcc -O0", "gcc -O2 -fno-pie -no-pie", "clang -O2"} {
			t.Run(name+" "+command, func(t *testing.T) {
				t.Parallel()
				file := elftest.Build(t, command+" "+c.flags, "program.c", prelude+c.source)
				p, err := lift.Lift(file.Image, "program", func(string) bool { return false })
				if err != nil {
					t.Fatal(err)
				}
				if addr, found := Find(p.Module, file.Image); found != c.patches {
					t.Errorf("found: %v, at %#x", found, addr)
				}
			})
		}
	}
}
