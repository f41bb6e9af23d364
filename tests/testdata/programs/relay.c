// The target needs a key that only one worker's seed has, and lies behind an indirect call that needs another's.
// Both are hashed, so that neither can be solved for.
#include "../cases/case.h"

KEEP void goal(void) { GOAL; }

#define FOLD(x) ((x) ^ (x) >> 29)
#define STEP(hash, byte) FOLD(((hash) + (uint8_t)(byte)) * 0x9e3779b97f4a7c15u)
#define HASH(s) STEP(STEP(STEP(STEP(0, s[0]), s[1]), s[2]), s[3])

static inline __attribute__((always_inline)) int has(const char *at, uint64_t wanted) {
  for (; *at; at++) {
    uint64_t hash = 0;
    for (int i = 0; i < 4; i++) hash = STEP(hash, at[i]);
    if (hash == wanted) return 1;
  }
  return 0;
}

KEEP void note(void) { sink++; }
KEEP void handler(void) { if (sink) goal(); }
void (*volatile hook)(void) = handler;

int main(int argc, char **argv) {
  load(argv[1]);
  if (has(TEXT, HASH("\x91k3\xe7"))) note();
  if (has(TEXT, HASH("\xd2Z\x85q"))) hook();
  if (in[0] == 'C') abort();
  return 0;
}
