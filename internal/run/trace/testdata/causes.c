// Crashes in the way that the input's first byte says. The second byte varies the crash, but not its cause.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noinline, noclone, noipa))

static unsigned char in[512];
static volatile int sink;

KEEP static void die(void) { abort(); }
KEEP static void fatal(const char *text) { fputs(text, stderr), die(); }
KEEP static void check(int holds, const char *text) { if (!holds) fatal(text); }
KEEP static void require(int holds) { if (!holds) abort(); }

KEEP static void header(void) { check(in[0] != 'a', "bad\n"), sink = 1; }
KEEP static void table(void) { check(in[0] != 'b', "bad\n"), sink = 2; }

KEEP static void two_requirements(void) {
  require(in[0] != 'c');
  require(in[0] != 'd');
  sink = 3;
}

// A compiler gives these one call of abort.
KEEP static void one_call(void) {
  if (in[0] == 'e' || in[0] == 'f') {
    fprintf(stderr, in[0] == 'e' ? "unknown tag %c\n" : "too many fields: %d\n", in[1]);
    abort();
  }
}

KEEP static void warn(void) { fputs(in[1] & 1 ? "this is odd\n" : "this is even\n", stderr), sink = 4; }
KEEP static void silent(void) { if (in[0] == 'g') abort(); sink = 5; }
KEEP static void asserts(void) { assert(in[0] != 'h'); assert(in[0] != 'i'); sink = 6; }

// The stack ends in a leaf of a depth that the input chooses.
KEEP static void leaf(int depth) { if (depth) leaf(depth - 1); sink++; }
KEEP static void list(int n) { leaf(in[1] % 20), list(n + 1), sink++; }
KEEP static void even(int n);
KEEP static void odd(int n) { even(n + 1), sink++; }
KEEP static void even(int n) { odd(n + 1), sink++; }
KEEP static void huge(void) { volatile char room[(16 + in[1] % 16) << 20]; room[0] = 1, sink = room[0]; }
KEEP static void vast(void) { volatile char room[(32 + in[1] % 16) << 20]; room[0] = 2, sink = room[0]; }

KEEP static void fill(volatile char *to, int size) { while (size--) *to++ = in[1]; }
KEEP static void smash(void) { char name[8]; fill(name, in[2] ? 1 << 20 : 10 + in[1] % 64); }
KEEP static void smash_too(void) { char name[24]; fill(name, 48 + in[1] % 64); }

KEEP static void give_up(void) { exit(42); }
KEEP static void quits(void) { if (in[0] == 'p') give_up(); sink = 7; }
KEEP static void quits_too(void) { if (in[0] == 'q') give_up(); sink = 8; }

KEEP static void dispatch(void) {
  volatile char margin[256];
  margin[0] = 0;
  if (in[0] == 'g') warn();
  header(), table(), two_requirements(), one_call(), silent(), asserts(), quits(), quits_too();
  if (in[0] == 'j') list(0);
  if (in[0] == 'k') odd(0);
  if (in[0] == 'l') huge();
  if (in[0] == 'm') vast();
  if (in[0] == 'n') smash();
  if (in[0] == 'o') smash_too();
  if (in[0] == 'r') sink = *(volatile int *)(long)in[1];
  sink = margin[0];
}

int main(int argc, char **argv) {
  fread(in, 1, sizeof in, fopen(argv[1], "r"));
  dispatch();
  return 0;
}
