// Built with -mcmodel=large, this holds every address in a 64-bit constant.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define APART __attribute__((noinline))

APART static void goal(void) { puts("the far goal"); }
void (*volatile hook)(void);

// gcc -Os ends these two cases with one call.
APART static int act(const char *in) {
  switch (in[0]) {
    case 'r': return 1 + rmdir(in + 8);
    case 'u': return 1 + unlink(in + 8);
    case 'h': hook = goal; break;
  }
  return 0;
}

APART static void afterwards(int result) { printf("done with %d\n", result); }

int main(int argc, char **argv) {
  char in[16] = "";
  FILE *file = fopen(argv[1], "r");
  if (!file || !fread(in, 1, 4, file)) abort();
  int result = act(in);
  if (hook) hook();
  afterwards(result);
}
