// Both the first thread and its worker have ways that cannot lead to the worker's target.
// target: goal
// solution: b"Awork"
// status: tripped_runs>0 tripwired>0
// skip: O0 clang
#include "case.h"
#include <pthread.h>

KEEP void goal(void) { GOAL; }
KEEP void print_usage(void) { for (int i = 0; i < 1000; i++) sink += i; }
KEEP void idle(void) { for (int i = 0; i < 1000; i++) sink -= i; }

KEEP void *worker(void *unused) {
  if (in[1] == 'w' && in[2] == 'o' && in[3] == 'r' && in[4] == 'k') goal();
  else idle();
  return unused;
}

int main(int argc, char **argv) {
  load(argv[1]);
  if (in[0] != 'A') {
    print_usage();
    return 0;
  }
  pthread_t thread;
  pthread_create(&thread, 0, worker, 0);
  return pthread_join(thread, 0);
}
