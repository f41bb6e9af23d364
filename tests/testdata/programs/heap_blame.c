// Strays from one of three neighbouring blocks, in the way that its argument names. Their sizes tell them apart.
#include <stdlib.h>

#define OPAQUE __attribute__((noipa))

OPAQUE static void put(char *block, long index) { block[index] = 1; }
OPAQUE static void put_wide(int *block, long index) { block[index] = 1; }
OPAQUE static void put_at_90(char *block) { block[90] = 1; }
OPAQUE static void put_before(char *block) { block[-70] = 1; }

// What a compiler may make of a loop over two blocks.
OPAQUE static void walk_both(char *first, long distance, int count) {
  for (char *end = first + count; first < end; first++) __asm__ volatile("movb $1, (%0, %1)" : : "r"(first), "r"(distance));
}

int main(int argc, char **argv) {
  char *first = malloc(13), *second = malloc(14), *third = malloc(15);
  switch (argv[1][0]) {
  case 'a': put(first, second - first - 2); break;
  case 'b': put_at_90(first); break;
  case 'c': put(second, first - second + 14); break;
  case 'd': put_before(second); break;
  case 'e': put(first, third - first + 20); break;
  case 'f': put_wide((int *)first, (third - first) / 4 - 1); break;
  case 'g': free(third), put(first, third - first + 4); break;
  case 'h': free(first), put(first, second - first - 2); break;
  case 'i': walk_both(third, first - third, 15); break;
  case 'j': free(first), walk_both(third, first - third, 15); break;
  case 'k': put(first, 60013); break;
  case 'l': put(malloc(1 << 20), (1 << 20) + 300000); break;
  }
}
