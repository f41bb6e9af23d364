// Findings that are easy to lose or to invent. The first argument picks one, and the second is the input.
#include "../cases/case.h"

#include <sys/stat.h>

KEEP void goal(void) { GOAL; }
KEEP void far_from_goal(void) { *(volatile char *)(size_t)in[2] = 0; }

// A large block is refused only under the memory limit; an absurd one always is.
KEEP void allocates(void) { *(volatile char *)malloc((size_t)3 << (in[0] & 63)) = 1; }

KEEP void loops(void) {
  while (in[0] == '1') sink += 1;
  while (in[0] == '2') sink ^= 2;
  while (in[0] == '3') sink *= 3;
}

// The copy is larger than the original, and so is told apart.
static int is_copy(void) {
  struct stat self;
  return stat("/proc/self/exe", &self) == 0 && self.st_size > atol(getenv("ORIGINAL_SIZE"));
}

KEEP void fails_in(int copy) {
  if (in[0] == 'X' && is_copy() == copy) abort();
}

// The bound is no bound, and the table has the cases that can come.
KEEP void switches(unsigned index) {
  __asm__ goto("cmp $-1, %k0\n ja %l[first]\n lea 1f(%%rip), %%rdx\n movslq (%%rdx,%q0,4), %%rax\n add %%rdx, %%rax\n jmp *%%rax\n"
               ".section .rodata\n.balign 4\n1: .long %l[first] - 1b, %l[second] - 1b, %l[first] - 1b, %l[second] - 1b\n.previous"
               :
               : "D"((size_t)index)
               : "rax", "rdx", "cc"
               : first, second);
  __builtin_unreachable();
first:
  sink += 1;
  return;
second:
  sink += 2;
}

int main(int argc, char **argv) {
  load(argv[2]);
  if (!strcmp(argv[1], "allocates")) allocates();
  if (!strcmp(argv[1], "loops")) loops();
  if (!strcmp(argv[1], "original")) fails_in(0);
  if (!strcmp(argv[1], "copy")) fails_in(1);
  if (!strcmp(argv[1], "differs")) return is_copy();
  if (!strcmp(argv[1], "switches")) switches(in[0] & 3);
  if (strcmp(argv[1], "trips")) return 0;
  if (in[0] == 'g' && in[1] == 'o') goal();
  else if (in[0] == 'g') far_from_goal();
  return 0;
}
