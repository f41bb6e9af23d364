// A table of formats is searched by the first byte, and only then by the whole signature. The seed's comes first, and the target's last.
// target: goal
// seed: b"\x0b\x80\x81\x82\x83\x84 and its data"
// solution: b"\x6a\xe3\xe4\xe5\xe6\xe7"
#include "case.h"

enum { FORMATS = 100, SIZE = 6 };
static unsigned char signatures[FORMATS][SIZE];
static volatile size_t size = SIZE;

KEEP void goal(void) { GOAL; }

KEEP int format(void) {
  for (int i = 0; i < FORMATS; i++)
    if (in[0] == signatures[i][0] && !memcmp(TEXT, signatures[i], size)) return i;
  return -1;
}

int main(int argc, char **argv) {
  for (int i = 0; i < FORMATS; i++) {
    signatures[i][0] = (i * i + 11) % 211;
    for (int k = 1; k < SIZE; k++) signatures[i][k] = 127 + i + k;
  }
  load(argv[1]);
  int found = format();
  if (found >= 0 && signatures[found][1] == 0xe3) goal();
  return found < 0;
}
