// The deadline of a call that waits, and the calls that do nothing else.
#include "thread.h"

// The scheduler clears this when the call is over.
static struct wait *own_wait(void) {
  needs_scheduler = true;
  return &current->wait;
}

bool is_interrupted(void) { return due_signals(current); }

i64 wait_until(u64 time) {
  struct wait *w = own_wait();
  if (!w->has_deadline) {
    w->has_deadline = true;
    w->began = run_time();
    w->deadline = time;
  }
  if (run_time() >= w->deadline) return 0;
  if (is_interrupted()) return -EINTR;
  wake_at(w->deadline);
  return NOT_YET;
}

i64 wait_up_to(u64 span) { return wait_until(later_by(run_time(), span)); }

u64 time_left(void) { return current->wait.deadline - MIN(current->wait.deadline, run_time()); }

void wake_at(u64 time) {
  struct wait *w = own_wait();
  if (time != FOR_EVER && (!w->wake || time < w->wake)) w->wake = MAX(time, 1);
}

u64 *call_progress(void) { return &own_wait()->progress; }

static i64 sleep_for(u64 addr, u64 remainder) {
  u64 span;
  i64 result = read_nanos(addr, &span);
  if (!result) result = wait_up_to(span);
  return result == -EINTR && remainder && write_nanos(remainder, time_left()) ? -EFAULT : result;
}

i64 sys_nanosleep(const struct call *c) { return sleep_for(c->arg[0], c->arg[1]); }

i64 sys_clock_nanosleep(const struct call *c) {
  u32 clock = c->arg[0];
  i64 error = check_waiting_clock(clock, c->number);
  if (error) return error;
  if (counts_work(clock)) step_aside(REASON_SYSCALL, c->number);
  if (!(c->arg[1] & TIMER_ABSTIME)) return sleep_for(c->arg[2], c->arg[3]);
  u64 time;
  error = read_nanos(c->arg[2], &time);
  return error ? error : wait_until(run_time_at(clock, time));
}
