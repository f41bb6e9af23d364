// Calls that wait. Waiting takes no real time: the run's clock, run->slept, jumps ahead.
#include "wait.h"

#include <linux/futex.h>

static RESTORED bool waiting;
static RESTORED u64 deadline, wake = FOR_EVER, progress;
static RESTORED u64 alarm_due; // on the run's clock, or 0

// An alarm that does not go off costs nothing. One that may is left to the fork server, which gets the time to wait for it.
static void check_alarm(u64 time) {
  if (!alarm_due || time < alarm_due) return;
  run->slept = MIN(alarm_due, MAX_SLEPT);
  step_aside(REASON_HANDLER, SIGALRM);
}

_Noreturn void time_out(void) {
  check_alarm(run->slept + control->timeout_millis);
  end_run(STATUS_TIMED_OUT, 0);
}

i64 sys_alarm(const struct call *c) {
  u64 left = alarm_due ? MAX((alarm_due - run->slept + MILLIS_PER_SECOND / 2 - 1) / MILLIS_PER_SECOND, 1) : 0;
  u64 seconds = (u32)c->arg[0];
  alarm_due = seconds ? run->slept + seconds * MILLIS_PER_SECOND : 0;
  return left;
}

i64 wait_until(u64 time) {
  if (!waiting) deadline = time;
  waiting = run_time() < deadline;
  return waiting ? NOT_YET : 0;
}

i64 wait_up_to(u64 span) { return wait_until(later_by(run_time(), span)); }
i64 wait_for(u64 millis) { return wait_up_to(millis == FOR_EVER ? FOR_EVER : millis * NANOS_PER_MILLI); }
u64 time_left(void) { return deadline - MIN(deadline, run_time()); }
void wake_at(u64 time) { wake = MIN(wake, time); }
u64 *call_progress(void) { return &progress; }

// There is only one thread, so nothing but time can end a wait.
void pass_time(const struct call *c) {
  u64 time = waiting ? MIN(wake, deadline) : wake;
  u64 millis = time / NANOS_PER_MILLI + (time % NANOS_PER_MILLI != 0);
  check_alarm(MIN(millis, MAX_SLEPT));
  if (time == FOR_EVER) step_aside(REASON_SYSCALL, c->number);
  if (millis >= MAX_SLEPT) end_run(STATUS_TIMED_OUT, 0);
  run->slept = millis;
}

i64 carry_out(struct call *c) {
  waiting = false;
  progress = 0;
  for (;;) {
    wake = FOR_EVER;
    i64 result = c->row->handler(c);
    if (result != NOT_YET) return result;
    pass_time(c);
  }
}

static i64 read_millis(u64 addr, u64 *millis) {
  struct timespec time;
  if (copy_in(&time, addr, sizeof time)) return -EFAULT;
  if (time.tv_sec < 0 || (u64)time.tv_nsec >= NANOS_PER_SECOND) return -EINVAL;
  *millis = MIN(time.tv_sec, MAX_SLEPT) * MILLIS_PER_SECOND + time.tv_nsec / NANOS_PER_MILLI;
  return 0;
}

i64 sys_nanosleep(const struct call *c) {
  u64 millis;
  i64 error = read_millis(c->arg[0], &millis);
  return error ? error : wait_for(millis);
}

i64 sys_clock_nanosleep(const struct call *c) {
  u32 clock = c->arg[0];
  if ((i32)clock >= 0 && clock > CLOCK_TAI && sys(clock_getres, clock, NULL) == -EINVAL) return -EINVAL;
  if (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC && clock != CLOCK_BOOTTIME) step_aside(REASON_SYSCALL, c->number);
  u64 millis;
  i64 error = read_millis(c->arg[2], &millis);
  return error || c->arg[1] & TIMER_ABSTIME ? error : wait_for(millis);
}

i64 sys_futex(const struct call *c) {
  bool wakes = (u32)c->arg[1] == FUTEX_WAKE_PRIVATE && c->arg[0] % sizeof(u32) == 0;
  if (wakes && is_user_range(c->arg[0], sizeof(u32))) return 0; // there is no other thread
  if ((u32)c->arg[1] != FUTEX_WAKE) step_aside(REASON_SYSCALL, c->number);
  memory->expose(c->arg[0], sizeof(u32), PROT_READ);
  return pass(c);
}
