// Has the inputs that could hold a search up: slow ones, endless ones and large ones.
#include "../cases/case.h"

static unsigned char whole[1 << 20];

int main(int argc, char **argv) {
  FILE *file = fopen(argv[2], "rb");
  size_t size = fread(whole, 1, sizeof whole, file);
  if (!strcmp(argv[1], "slow")) {
    // Half of all first bytes are slow, and hide one that is endless and one that crashes late.
    if (whole[0] & 1)
      for (long i = 0; i < 10000000; i++) sink++;
    if (whole[0] == 'c') abort();
    if (whole[0] == 'e')
      for (;;) sink--;
    return 0;
  }
  // How often each kind of byte follows each other one is coverage, so nearly every mutant is news.
#define KIND(n) case n: sink += n; if (whole[i - 1] % 4 == 0) sink ^= n; if (whole[i - 1] % 4 == 1) sink *= n; break;
#define KINDS(n) KIND(n##0) KIND(n##1) KIND(n##2) KIND(n##3) KIND(n##4) KIND(n##5) KIND(n##6) KIND(n##7)
  for (size_t i = 1; i < size; i += 1 + 63 * !whole[i]) switch (whole[i]) { KINDS(1) KINDS(2) KINDS(3) KINDS(4) KINDS(5) KINDS(6) }
  return 0;
}
