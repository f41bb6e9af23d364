// Uses a block after it was freed. It was allocated and freed deep down, under frames of each kind that compilers make.
#include <alloca.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define OPAQUE __attribute__((noipa))

static char *volatile block;
static volatile int after; // keeps a call from being a jump

OPAQUE static void use(void *p) {}

OPAQUE static void take(void) {
  block = malloc(24);
  after++;
}

OPAQUE static void drop(void) {
  free(block);
  after++;
}

OPAQUE static void large(void (*then)(void)) {
  char room[100000];
  use(room);
  then();
  after++;
}

OPAQUE static void growing(int size, void (*then)(void)) {
  use(alloca(size));
  large(then);
  after++;
}

OPAQUE static void realigned(int size, void (*then)(void)) {
  _Alignas(64) char aligned[64];
  use(aligned);
  use(alloca(size));
  growing(size, then);
  after++;
}

OPAQUE static void recursive(int depth, void (*then)(void)) {
  if (depth) recursive(depth - 1, then);
  else realigned(100 + after % 2, then);
  after++;
}

OPAQUE static int compare(const void *a, const void *b) {
  recursive(20, take);
  return after;
}

OPAQUE static void *worker(void *unused) {
  recursive(2, drop);
  after++;
  return unused;
}

int main(void) {
  getchar();
  qsort((char[2]){0}, 2, 1, compare);
  pthread_t thread;
  pthread_create(&thread, NULL, worker, NULL);
  pthread_join(thread, NULL);
  return *block;
}
