// A use after free that takes four commands in one order. Each command runs in the seed, in a harmless one.
#include "../cases/case.h"

static char *block, *alias;

KEEP void make(void) { block = malloc(24), sink++; }
KEEP void lend(void) { alias = block; }
KEEP void drop(void) { free(block), block = NULL; }
KEEP void show(void) { sink += alias ? *(volatile char *)alias : 0; }

int main(int argc, char **argv) {
  load(argv[1]);
  for (int at = 0; at < 16; at += 4) {
    if (!memcmp(TEXT + at, "make", 4)) make();
    if (!memcmp(TEXT + at, "lend", 4)) lend();
    if (!memcmp(TEXT + at, "drop", 4)) drop();
    if (!memcmp(TEXT + at, "show", 4)) show();
  }
  return 0;
}
