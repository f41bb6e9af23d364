// Each compared value is worked out from several fields, and is nowhere in the input.
// target: goal
// solution: b"\x11\x27\x00\x00\x22\x4e\x00\x00\x33\x75\x00\x00"
#include "case.h"

KEEP void goal(void) { GOAL; }

int main(int argc, char **argv) {
  uint32_t width, padding, rows;
  load(argv[1]);
  memcpy(&width, TEXT, 4), memcpy(&padding, TEXT + 4, 4), memcpy(&rows, TEXT + 8, 4);
  volatile uint32_t pitch = 7 * width + 9 * padding, size = 911 * rows + (width >> 2);
  if (pitch == 250025 && size == 27335233) goal();
  return 0;
}
