// Threads that were waiting before the input was read share its checks, and the last one crashes.
// target: goal
// expect: crash
// solution: b"job"
// status: executor=snapshot fork_runs=0
#include "case.h"
#include <pthread.h>

enum { WORKERS = 3 };

static pthread_barrier_t round_begins;
static volatile int passed;

KEEP void goal(void) {
  GOAL;
  *(volatile int *)0 = 1;
}

static void *check_byte(void *argument) {
  long own = (long)argument;
  for (long round = 0; round < WORKERS; round++) {
    pthread_barrier_wait(&round_begins);
    if (round == own && passed == own && in[own] == "job"[own]) passed++;
  }
  if (own == WORKERS - 1 && passed == WORKERS) goal();
  return NULL;
}

int main(int argc, char **argv) {
  pthread_t workers[WORKERS];
  pthread_barrier_init(&round_begins, NULL, WORKERS + 1);
  for (long i = 0; i < WORKERS; i++) pthread_create(&workers[i], NULL, check_byte, (void *)i);
  load(argv[1]);
  for (int round = 0; round < WORKERS; round++) pthread_barrier_wait(&round_begins);
  for (int i = 0; i < WORKERS; i++) pthread_join(workers[i], NULL);
  return 0;
}
