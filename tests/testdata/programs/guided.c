// Small situations for direction. The first argument names one, and the second is the input.
#include "../cases/case.h"

KEEP void heavy(void) {
  for (int i = 0; i < 200; i++) sink += i;
}

// Only a call from a table leads to the target, and other handlers do much work.
KEEP void plain(void) { heavy(); }
KEEP void other(void) { heavy(), heavy(); }
KEEP void hidden(void) { GOAL; }
static void (*handlers[])(void) = {plain, other, hidden};

KEEP void by_table(void) {
  uint32_t hash = 0;
  for (int i = 0; i < 8; i++) hash = (hash * 0x9e3779b1u + in[i]) ^ hash >> 15;
  handlers[hash == 0x12345678 ? 2 : in[0] & 1]();
  heavy();
}

// The way needs all of this function once. Its second call can end as soon as it has passed the target.
KEEP void inside(void) { GOAL; }

KEEP void process(const char *text) {
  uint32_t hash = 0;
  for (int i = 0; i < 8; i++) hash = (hash * 0x9e3779b1u + text[i]) ^ hash >> 15;
  if (hash == 0x12345678) inside();
  heavy();
  if (text == TEXT) _exit(0);
}

KEEP void twice(void) {
  process("settings");
  process(TEXT);
  sink++;
}

KEEP void begin(void) { puts("begun"); }
KEEP void finish(void) { puts("finished"); }

KEEP void commands(void) {
  for (int at = 0; at < 16; at += 4) {
    if (!memcmp(TEXT + at, "init", 4)) begin();
    if (!memcmp(TEXT + at, "done", 4)) finish();
  }
}

KEEP void checked(void) { puts("checked"); }
KEEP void spelled(void) { puts("spelled"); }

KEEP void with_option(int checks) {
  if (checks) checked();
  if (!strcmp(TEXT, "word")) spelled();
}

KEEP void early(void) { puts("early"); }

int main(int argc, char **argv) {
  if (argc > 3 && !strcmp(argv[3], "--early")) early();
  int checks = argc > 3 && !strcmp(argv[3], "--check");
  char situation = argv[1][0];
  load(argv[2]);
  if (situation == 'p') by_table();
  if (situation == 't') twice();
  if (situation == 'c') commands();
  if (situation == 'o') with_option(checks);
  return 0;
}
