// Chunks lie in chunks, and a mark follows them. The innermost must grow, so three lengths and an offset change at once.
// target: goal
// seed: b"\x14\x00\x00\x00\x0c\x00\x00\x00\x08\x00\x00\x00\x04\x00\x00\x00bodyEND"
// solution: b"\x27\x00\x00\x00\x1f\x00\x00\x00\x1b\x00\x00\x00\x17\x00\x00\x00aaaaaaaaaaaaaaaaaaaaaaaEND"
#include "case.h"

static volatile uint32_t wrong;

KEEP void goal(void) { GOAL; }

KEEP uint32_t word(size_t at) { return in[at] | in[at + 1] << 8 | in[at + 2] << 16 | (uint32_t)in[at + 3] << 24; }

int main(int argc, char **argv) {
  load(argv[1]);
  uint32_t end = word(0);
  if (end != in_len - 3 || strcmp(TEXT + end, "END")) return 1;
  for (size_t at = 4; at < 16; at += 4) wrong |= at + 4 + word(at) - end;
  if (wrong) return 2;
  if (word(12) == 23) goal();
  return 0;
}
