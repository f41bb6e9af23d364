// Makes the processes of a run, and waits for their end.
#include "../run/process.h"
#include "idle.h"
#include "server.h"

#include <sys/prctl.h>
#include <sys/wait.h>

enum {
  CANNOT_FORK = 126,                   // an exit status
  LINGER_NANOS = 20 * NANOS_PER_MILLI, // how long a run's other processes may outlive its first
  MAX_EXTENSION = 3,                   // timeouts; the fuzzer takes a longer silence for a stuck server
  FAIR_WAIT = 50 * NANOS_PER_MILLI,    // within which a process that can run gets a core, even on a busy machine
};

// The pause between two looks at a run is a share of the time that it has taken, within these bounds.
enum {
  PAUSE_SHARE = 4,
  SHORT_PAUSE = NANOS_PER_MILLI / 10, // for a program that is known not to exit
  LONGEST_PAUSE = 10 * NANOS_PER_MILLI,
};
static bool was_idle; // the last run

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

i64 snapshot_groups[PROCESSES];

// A process that has changed its user no longer dies with its parent, and a constructor's children never did.
_Noreturn void end_all(void) {
  for (int i = 0; i < PROCESSES; i++)
    if (snapshot_groups[i]) sys(kill, -snapshot_groups[i], SIGKILL);
  sys(kill, 0, SIGKILL);
  exit_process(0);
}

struct watch {
  i64 id; // of the run's first process, and of its group
  i64 leader;    // the process whose end is the run's: the first, or the daemon that it has left
  u32 handovers; // from one leader to the next
  u64 timeout, began, deadline;
  bool starting;      // it is slow to start, and has not yet touched its input
  u64 used_by_start;  // processor time
  u64 used;           // since then, when it was last looked at
  u64 tasks;          // of the machine, at the first look
  u64 extended, last_extension;
  struct idleness idleness;
  u32 moves;  // of the peer
  u64 looked; // when it last was
  bool ended, idle;
  int status; // kept for later: another process of the run may still crash
};

static bool hand_over(struct watch *w) {
  i64 heir = w->handovers < setup.launch.daemons ? find_orphan(w->id) : 0;
  if (!heir) return false;
  w->leader = heir;
  w->handovers++;
  w->used_by_start = 0;
  return true;
}

// The run's other processes become our children if their parent ends. Returns whether any is left.
static bool reap(struct watch *w) {
  for (;;) {
    int status;
    i64 child = sys(wait4, -w->id, &status, WNOHANG | __WALL);
    if (child <= 0) return child != -ECHILD;
    if (child != w->leader || (!status && hand_over(w))) continue;
    w->ended = true;
    w->status = w->handovers && WIFEXITED(status) ? 0 : status; // whoever started a daemon sees its parent's
    w->deadline = MIN(w->deadline, now() + LINGER_NANOS);
  }
}

// A run that computes but was kept from its core has not had its time, and gets what is missing. One that sleeps has had it.
static bool extend(struct watch *w) {
  u64 before = w->used, enough = w->timeout - w->timeout / 4, left = MAX_EXTENSION * w->timeout - w->extended;
  if (!left) return false;
  w->used = processor_time(w->leader) - w->used_by_start;
  bool computes = w->used - before > (w->last_extension ?: w->timeout) / 32;
  if (!computes || w->used >= enough) return false;
  u64 least = MIN(w->timeout, FAIR_WAIT), wanted = MAX(enough - w->used, least);
  w->last_extension = MIN(wanted, left);
  w->extended += w->last_extension;
  w->deadline = now() + w->last_extension;
  return true;
}

static void notice_touch(struct watch *w) {
  if (!w->starting || !was_touched()) return;
  w->starting = false;
  w->used_by_start = processor_time(w->leader);
  control->start_millis = (now() - w->began) / NANOS_PER_MILLI + 1;
  if (!w->ended) w->deadline = now() + w->timeout;
}

// A real peer is far slower than the snapshot's, so the timeout starts again at each of its moves.
static void notice_moves(struct watch *w) {
  u32 moves = MIN(*(volatile u32 *)&control->session.moves, 2 * MAX_MESSAGES);
  if (moves <= w->moves || w->ended) return;
  w->moves = moves;
  w->deadline = now() + w->timeout;
}

static void record_end(const struct watch *w) {
  if (run->status != STATUS_RUNNING) return;
  if (w->idle) {
    run->status = STATUS_EXITED;
    run->facts |= FACT_IDLE;
  } else if (!w->ended) {
    run->status = STATUS_TIMED_OUT;
  } else if (WIFSIGNALED(w->status)) {
    run->status = STATUS_CRASHED;
    run->code = WTERMSIG(w->status);
  } else {
    run->status = STATUS_EXITED;
    run->code = WEXITSTATUS(w->status);
  }
}

// Reading an empty standard input is no event, and nor is reading an argument or a variable.
static bool may_have_read(const struct watch *w) {
  bool is_unseen = (setup.uses_stdin && !input.size) || setup.channel.word_count;
  return !w->starting || (is_unseen && now() - w->began > control->start_millis * NANOS_PER_MILLI);
}

// It feeds the run after it has looked, since the run may have been waiting for just that.
static bool only_waits(struct watch *w) {
  if (setup.channel.socket) {
    w->idle = *(volatile u32 *)&control->session.is_over && look_at(w->leader).posture != DEADLOCKED;
    return w->idle;
  }
  u64 interval = now() - w->looked, excused = excused_time(&w->idleness);
  w->looked += interval;
  if (w->ended || !may_have_read(w)) return false;
  struct look look = look_at(w->leader);
  w->idle = !refill_feed() && has_ended(&w->idleness, &look, interval);
  w->deadline += excused_time(&w->idleness) - excused;
  return w->idle;
}

static bool is_overdue(struct watch *w) {
  if (now() < w->deadline) return false;
  if (w->ended) return true;
  bool ticking = was_ticking(&w->idleness);
  if (!ticking && extend(w)) return false;
  w->idle = ticking || sleeps_in_loop(&w->idleness, w->leader);
  return true;
}

static u64 next_pause(const struct watch *w) {
  u64 time = now(), least = was_idle || feed_is_flowing() ? SHORT_PAUSE : LONGEST_PAUSE;
  u64 pause = MIN(MAX((time - w->began) / PAUSE_SHARE, least), LONGEST_PAUSE);
  return time < w->deadline ? MIN(pause, w->deadline - time) : 0;
}

void await_run(i64 id, signal_set awaited) {
  struct watch w = {.id = id, .leader = id, .timeout = timeout_nanos()};
  w.began = w.looked = now();
  w.starting = control->start_limit_millis;
  w.deadline = w.began + control->start_limit_millis * NANOS_PER_MILLI + w.timeout;
  w.idleness = new_idleness(control->slept_millis * NANOS_PER_MILLI, w.began);
  for (;;) {
    struct timespec pause = timespec_of(next_pause(&w));
    i64 number = sys(rt_sigtimedwait, &awaited, NULL, &pause, sizeof awaited);
    if (number == ORPHANED) {
      sys(kill, -id, SIGKILL);
      end_all();
    }
    notice_touch(&w);
    notice_moves(&w);
    if (!reap(&w)) break;
    if (number == -EAGAIN && (only_waits(&w) || is_overdue(&w) || outgrows_limits(id, &w.tasks))) {
      kill_group(id);
      break;
    }
  }
  close_feed();
  record_end(&w);
  note_run_end(&w.idleness, w.idle);
  was_idle = w.idle;
}
