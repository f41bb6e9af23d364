// Calls whose arguments an input controls in known ways. The first byte picks one, and each lies in a function of its own.
#include "../cases/case.h"
#include <time.h>

static char room[8192];
static const char *const levels[] = {"one %d\n", "two %d\n"};

KEEP void constant(void) { strcpy(room, "constant"); }
KEEP void source(void) { strcpy(room, TEXT + 1); }
KEEP void size(void) { memcpy(room, "0123456789abcdef0123456789abcdef", in[1] % 32); }
KEEP void bytes(void) { memcpy(room, TEXT + 1, 8); }
KEEP void destination(void) { strcpy(room + in[1], "constant"); }
KEEP void format(void) { snprintf(room, sizeof room, TEXT + 1 + strspn(TEXT + 1, "%")); }
KEEP void chosen(void) { snprintf(room, sizeof room, levels[in[1] & 1], 1); }
KEEP void printed(void) { sprintf(room, "%d %f %s", 7, 1.5, TEXT + 1); }
KEEP void timed(void) { sprintf(room, "%ld", (long)__builtin_ia32_rdtsc()); }
KEEP void optional(char *word) { strcpy(room, word); }
KEEP void helper(const char *text) { strcat(room, text); }

// The input lies far into the string.
KEEP void command(void) {
  static char line[] = ": a long and constant beginning of a command, with room for a letter: _";
  line[sizeof line - 2] = 'a' + in[1] % 26;
  sink = system(line);
  if (in[2] == '!') abort();
}

int main(int argc, char **argv) {
  load(argv[1]);
  helper("first a constant");
  constant();
  switch (in[0]) {
  case 'a': source(); break;
  case 'b': size(); break;
  case 'c': bytes(); break;
  case 'd': destination(); break;
  case 'e': if (!strchr(TEXT, '%')) format(); break;
  case 'f': chosen(); break;
  case 'g': printed(); break;
  case 'h': timed(); break;
  case 'i': helper(TEXT + 1); break;
  case 'j': if (getenv("COMMANDS")) command(); break;
  }
  if (argc > 2) optional(argv[2]);
}
