// The input is judged by a thread that a library started before main.
// target: goal
// solution: b"ask"
// library:
// status: executor=snapshot fork_runs=0
#include "case.h"

#ifdef LIBRARY
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t asked = PTHREAD_COND_INITIALIZER;
static pthread_t judge;
static const char *question;

static void *answer(void *unused) {
  pthread_mutex_lock(&lock);
  while (!question) pthread_cond_wait(&asked, &lock);
  return (void *)(long)(strcmp(question, "ask") == 0);
}

__attribute__((constructor)) static void hire(void) { pthread_create(&judge, NULL, answer, NULL); }

int is_right(const char *text) {
  void *verdict;
  pthread_mutex_lock(&lock);
  question = text;
  pthread_cond_signal(&asked);
  pthread_mutex_unlock(&lock);
  pthread_join(judge, &verdict);
  return verdict != NULL;
}
#else
int is_right(const char *text);

KEEP void goal(void) { GOAL; }

int main(int argc, char **argv) {
  load(argv[1]);
  if (is_right(TEXT)) goal();
  return 0;
}
#endif
