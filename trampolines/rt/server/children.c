// Makes the processes of a run, and waits for their end.
#include "server.h"

#include <sys/prctl.h>
#include <sys/wait.h>

enum {
  CANNOT_FORK = 126,                   // an exit status
  LINGER_NANOS = 20 * NANOS_PER_MILLI, // how long a run's other processes may outlive its first
  MAX_EXTENSIONS = 3,                  // of a timeout; the fuzzer takes a longer silence for a stuck server
};

// Returns the child's id, or 0 in the child, which dies with its parent.
i64 fork_child(void) {
  i64 parent = sys(getpid);
  i64 id = fork_process();
  if (failed(id)) exit_process(CANNOT_FORK);
  if (id) return id;
  sys(prctl, PR_SET_PDEATHSIG, SIGKILL);
  if (sys(getppid) != parent) exit_process(0);
  return 0;
}

// The same, and the child leads a process group. The sandbox lets none of its descendants leave that.
i64 fork_group(void) {
  i64 id = fork_child();
  sys(setpgid, id, 0, OWN_CALL);
  return id;
}

static u64 nanos_of(int clock) {
  struct timespec time = {0};
  sys(clock_gettime, clock, &time);
  return time.tv_sec * NANOS_PER_SECOND + time.tv_nsec;
}

static u64 now(void) { return nanos_of(CLOCK_MONOTONIC); }
static u64 processor_time(i64 id) { return nanos_of(~(u32)id << 3 | 2); } // as clock_getcpuclockid makes it

i64 snapshot_group;

// A process that has changed its user no longer dies with its parent, and a constructor's children never did.
_Noreturn void end_all(void) {
  if (snapshot_group) sys(kill, -snapshot_group, SIGKILL);
  sys(kill, 0, SIGKILL);
  exit_process(0);
}

struct watch {
  i64 id; // of the run's first process, and of its group
  u64 timeout, began, deadline;
  bool starting;      // it is slow to start, and has not yet touched its input
  u64 used_by_start;  // processor time
  u64 used;           // since then, when it was last looked at
  int extensions;
  bool ended;
  int status; // kept for later: another process of the run may still crash
};

// The run's other processes become our children if their parent ends. Returns whether any is left.
static bool reap(struct watch *w) {
  for (;;) {
    int status;
    i64 child = sys(wait4, -w->id, &status, WNOHANG | __WALL);
    if (child <= 0) return child != -ECHILD;
    if (child != w->id) continue;
    w->ended = true;
    w->status = status;
    w->deadline = MIN(w->deadline, now() + LINGER_NANOS);
  }
}

// A run that computes but was kept from its core has not had its time. One that sleeps has.
static bool extend(struct watch *w) {
  if (w->ended || w->extensions == MAX_EXTENSIONS) return false;
  u64 before = w->used;
  w->used = processor_time(w->id) - w->used_by_start;
  if (w->used - before <= w->timeout / 32 || w->used >= w->timeout - w->timeout / 4) return false;
  w->extensions++;
  w->deadline = now() + w->timeout;
  return true;
}

static void notice_touch(struct watch *w) {
  if (!w->starting || !was_touched()) return;
  w->starting = false;
  w->used_by_start = processor_time(w->id);
  control->start_millis = (now() - w->began) / NANOS_PER_MILLI + 1;
  if (!w->ended) w->deadline = now() + w->timeout;
}

static void kill_group(i64 id) {
  sys(kill, -id, SIGKILL);
  while (sys(wait4, -id, NULL, __WALL) > 0) {}
}

static void record_end(const struct watch *w) {
  if (run->status != STATUS_RUNNING) return;
  if (!w->ended) {
    run->status = STATUS_TIMED_OUT;
  } else if (WIFSIGNALED(w->status)) {
    run->status = STATUS_CRASHED;
    run->code = WTERMSIG(w->status);
  } else {
    run->status = STATUS_EXITED;
    run->code = WEXITSTATUS(w->status);
  }
}

void await_run(i64 id, signal_set awaited) {
  struct watch w = {.id = id, .timeout = control->timeout_millis * NANOS_PER_MILLI};
  w.began = now();
  w.starting = control->start_limit_millis;
  w.deadline = w.began + control->start_limit_millis * NANOS_PER_MILLI + w.timeout;
  for (;;) {
    i64 nanos = w.deadline - now();
    struct timespec left = timespec_of(MAX(nanos, 0));
    i64 number = sys(rt_sigtimedwait, &awaited, NULL, &left, sizeof awaited);
    if (number == ORPHANED) {
      sys(kill, -id, SIGKILL);
      end_all();
    }
    notice_touch(&w);
    if (!reap(&w)) break;
    if (number == -EAGAIN && now() >= w.deadline && !extend(&w)) {
      kill_group(id);
      break;
    }
  }
  record_end(&w);
}
