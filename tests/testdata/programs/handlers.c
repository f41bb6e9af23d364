// Function pointers that are kept in every usual way, and called from elsewhere.
#include "../cases/case.h"

#define HANDLER(name) KEEP void name(void) { sink += __LINE__; }
HANDLER(on_start)
HANDLER(on_end)
HANDLER(on_event)
HANDLER(in_global)
HANDLER(first)
HANDLER(second)
HANDLER(third)
HANDLER(fourth)
HANDLER(named_a)
HANDLER(named_b)
HANDLER(named_c)

struct handlers {
  long unused[5];
  void (*start)(void), (*end)(void), (*event)(void);
};

KEEP void install(struct handlers *h) { h->start = on_start, h->end = on_end; }
KEEP void call_start(struct handlers *h) { h->start(), sink++; }

KEEP void call_end(struct handlers *h) {
  if (h->end) h->end();
}

KEEP void set_event(struct handlers *h, void (*event)(void)) { h->event = event; }
KEEP void subscribe(struct handlers *h) { set_event(h, on_event), sink++; }
KEEP void call_event(struct handlers *h) { h->event(), sink++; }

static void (*volatile global)(void);
KEEP void set_global(void) { global = in_global; }
KEEP void call_global(void) { global(), sink++; }

static void (*const low[])(void) = {first, second}, (*const high[])(void) = {third, fourth, third};
KEEP void call_masked(unsigned n) { low[n & 1](), sink++; }

KEEP void call_bounded(unsigned n) {
  if (n < 3) high[n](), sink++;
}

static const struct {
  const char *name;
  void (*run)(void);
} named[] = {{"a", named_a}, {"b", named_b}, {"c", named_c}};

KEEP void call_named(long n) { named[n].run(), sink++; }

int main(int argc, char **argv) {
  call_masked(argc);
  call_bounded(argc);
  return 0;
}
