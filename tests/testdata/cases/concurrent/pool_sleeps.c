// A pool is asleep when the input is read. A run trips once the first thread can no longer wake it.
// target: goal
// solution: b"Apool"
// status: tripped_runs>0 tripwired>0
// skip: O0 clang
#include "case.h"
#include <pthread.h>
#include <semaphore.h>

static sem_t asked, answered;

KEEP void goal(void) { GOAL; }
KEEP void print_usage(void) { for (int i = 0; i < 1000; i++) sink += i; }

KEEP void *serve(void *unused) {
  for (;;) {
    sem_post(&answered);
    sem_wait(&asked);
    if (in[1] == 'p' && in[2] == 'o' && in[3] == 'o' && in[4] == 'l') goal();
  }
}

int main(int argc, char **argv) {
  sem_init(&asked, 0, 0);
  sem_init(&answered, 0, 0);
  for (int i = 0; i < 2; i++) {
    pthread_t thread;
    pthread_create(&thread, 0, serve, 0);
    sem_wait(&answered);
  }
  load(argv[1]);
  if (in[0] != 'A') {
    print_usage();
    return 0;
  }
  sem_post(&asked);
  return sem_wait(&answered);
}
