// The keyword is compared once each two letters have been turned into a byte, through a table.
// target: goal
// solution: b"QRSTRZRMTMRISIRQRNQKRIREQJRNQZRI"
#include "case.h"

static const char alphabet[] = "JNKTSZRQILMEXBWC";
static unsigned char value[256];
static char word[64];

KEEP void goal(void) { GOAL; }

int main(int argc, char **argv) {
  for (int i = 0; i < 16; i++) value[(int)alphabet[i]] = i;
  load(argv[1]);
  for (int i = 0; i < 16; i++) word[i] = value[in[2 * i]] << 4 | value[in[2 * i + 1]];
  if (!strcmp(word, "vCej:hHgarhkpauh")) goal();
  return 0;
}
