// One record sets a width, and a later one of another kind tests it. The first input to have that kind has lost the width's record to it.
// target: goal
// seed: b"N\x04nameW\x01\x20N\x08whatever"
// solution: b"W\x01\xf0X\x04\x1e\x71\xed\x5e"
#include "case.h"

static volatile unsigned width = 1;

KEEP void goal(void) { GOAL; }

KEEP void extension(size_t at, size_t size) {
  uint32_t key;
  memcpy(&key, TEXT + at, sizeof key);
  if (size >= sizeof key && key == 0x5eed711e && width == 0xf0) goal();
}

int main(int argc, char **argv) {
  load(argv[1]);
  for (size_t at = 0; at + 2 <= in_len && at + 2 + in[at + 1] <= in_len; at += 2 + in[at + 1]) {
    if (in[at] == 'W' && in[at + 1] == 1) width = in[at + 2];
    if (in[at] == 'X') extension(at + 2, in[at + 1]);
  }
  return 0;
}
