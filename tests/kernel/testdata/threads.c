// Steps that need another thread. Each waits for that thread, so no result depends on who runs first.
#include "interpreter.h"

#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_WAITERS = 8, STACK_SIZE = 8 * PAGE };

struct job {
  void (*function)(struct job *);
  uint64_t number;
  const uint64_t *args;
  uint64_t mask; // of the thread that made it
  int64_t result;
  volatile uint32_t id, gate;
  uint8_t stack[STACK_SIZE] __attribute__((aligned(64)));
};

static uint64_t set_mask(uint64_t mask) {
  uint64_t before;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &before, sizeof mask);
  return before;
}

static int run_job(void *argument) {
  struct job *job = argument;
  job->function(job);
  return 0;
}

// Both threads are left with all signals blocked. They share the C library's variables.
static void start(struct job *job) {
  int shared = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
  job->mask = set_mask(~0UL);
  clone(run_job, job->stack + STACK_SIZE, shared | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID, job, &job->id, NULL, &job->id);
}

static void make_call(struct job *job) {
  set_mask(job->mask);
  job->result = system_call(job->number, job->args);
}

int64_t call_in_thread(uint64_t number, const uint64_t *args) {
  static struct job job;
  job.function = make_call;
  job.number = number;
  job.args = args;
  start(&job);
  for (uint32_t id = job.id; id; id = job.id) syscall(SYS_futex, &job.id, FUTEX_WAIT, id, NULL);
  set_mask(job.mask);
  return job.result;
}

static void wait_at_gate(struct job *job) {
  syscall(SYS_futex, &job->gate, FUTEX_WAIT_BITSET | job->args[1], 0, NULL, NULL, job->args[2]);
}

// The thread waits at a gate of its own, and is moved from there: only that shows that it is really waiting.
int64_t add_waiter(const uint64_t *args) {
  static struct job jobs[MAX_WAITERS];
  static int64_t count;
  if (count == MAX_WAITERS) return count;
  struct job *job = &jobs[count];
  job->function = wait_at_gate;
  job->args = args;
  start(job);
  while (!syscall(SYS_futex, &job->gate, FUTEX_REQUEUE | args[1], 0, 1, args[0])) sched_yield();
  set_mask(job->mask);
  return ++count;
}
