// The first byte of the input says what to do. With -DLIBRARY, this is a library whose constructor notes the process.
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../../../trampolines/rt/abi.h"

#ifdef LIBRARY
int constructed_in, runtime_was_there;

__attribute__((constructor)) static void construct(void) {
  unsigned char resident;
  constructed_in = getpid();
  runtime_was_there = mincore((void *)RUNTIME_ADDR, 1, &resident) == 0;
}
#else
extern int constructed_in, runtime_was_there;
static int runs, early_calls;

static void early(void) { early_calls++; }
static void (*const early_entry)(void) __attribute__((used, section(".preinit_array"))) = early;

// Writes over what the fuzzer reads back.
static void scribble(char what) {
  struct control *shared = (struct control *)SHARED_ADDR;
  struct run *own = &shared->runs[shared->done];
  if (what == 'o') own->offset = -1;
  if (what == 's') own->size = -1;
  if (what == 'r') memset(own, 0xff, sizeof *own);
  if (what == 'b') memset(shared->runs, 0xff, sizeof shared->runs);
  if (what == 'd') shared->done = -2;
  if (what == 'n') shared->count = -1;
  if (what == 't') shared->trace_used = -1;
  if (what == 'l') memset(shared, 0xff, (char *)shared->doorbell - (char *)shared);
  if (what == 'e') memset(shared->edges, 0xff, PAGE_SIZE);
  if (what == 'e') shared->edge_count = -1;
  if (what == 'c') memset(shared->compares, 0xff, PAGE_SIZE);
  if (what == 'c') shared->compare_count = -1;
}

int main(int argc, char **argv) {
  char text[8] = "";
  if (read(open(argv[1], O_RDONLY), text, sizeof text) < 0) return 100;
  switch (text[0]) {
  case 'x': return text[1];
  case 'n': return ++runs;
  case 'a': abort();
  case 'h': for (;;) {}
  case 'f': return fork() > 0 && wait(NULL) < 0;
  case 'w': scribble(text[1]); return 0;
  case 'e': return runtime_was_there;
  case 'p': return constructed_in == getpid();
  case 'i': return early_calls;
  }
  return 0;
}
#endif
