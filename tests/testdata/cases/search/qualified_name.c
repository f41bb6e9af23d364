// A built-in that a script names with its library's name, and that is looked up by a hash of both.
// target: goal
// seed: b"text.length(1)"
// solution: b"vector.shuffle(1)"
#include "case.h"

struct member { const char *name; void (*run)(void); };
static void (*known[1 << 16])(void);
static const char *library;

KEEP uint32_t hash(uint32_t h, const char *word, size_t size) {
  while (size--) h = (h ^ (unsigned char)*word++) * 16777619;
  return h;
}
KEEP void enter(const struct member *m) {
  for (; m->name; m++) known[hash(hash(hash(1, library, strlen(library)), ".", 1), m->name, strlen(m->name)) >> 16] = m->run;
}

KEEP void goal(void) { GOAL; }
KEEP void length(void) { sink += 1; }
KEEP void append(void) { sink += 2; }
static const struct member of_text[] = {{"length", length}, {0}}, of_vector[] = {{"append", append}, {"shuffle", goal}, {0}};
KEEP void open_text(void) { enter(of_text); }
KEEP void open_vector(void) { enter(of_vector); }
const struct member libraries[] = {{"text", open_text}, {"vector", open_vector}, {0}};

int main(int argc, char **argv) {
  for (const struct member *volatile l = libraries; l->name; l++) library = l->name, l->run();
  load(argv[1]);
  void (*run)(void) = known[hash(1, TEXT, strcspn(TEXT, "(")) >> 16];
  if (run) run();
  return !run;
}
