// The target is reached at once. It breaks only where a sum of products is zero.
// target: goal
// expect: crash
// solution: b"\x05\x00\x00\x00\x00\x00\x00\x00"
#include "case.h"

KEEP void goal(uint32_t a, uint32_t b) {
  GOAL;
  sink = 1000000u / ((a * 0x01234567u + b * 8) ^ 0x05b05b03u);
}

int main(int argc, char **argv) {
  uint32_t field[2];
  load(argv[1]);
  memcpy(field, TEXT, sizeof field);
  goal(field[0], field[1]);
  return 0;
}
