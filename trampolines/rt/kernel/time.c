// The run's clock, and the program's clocks, which all follow it.
// It moves with the work that is counted, and jumps when every thread waits. Real time plays no part, so runs repeat.
#include "../run/clock.h"
#include "thread.h"

#include <sys/times.h>

enum {
  CLOCKS = CLOCK_TAI + 1,
  READING_NANOS = 1000,               // so that a program which watches the clock sees it move
  FIRST_WORK_NANOS = NANOS_PER_MILLI, // what the process seems to have used before we count
  NANOS_PER_CLOCK_TICK = 10 * NANOS_PER_MILLI,
  // A negative clock holds the id of a process or thread above these bits, or else a descriptor.
  OWNER_SHIFT = 3,
  KIND_MASK = 3,
  KIND_DESCRIPTOR = 3,
};

static RESTORED u64 worked, jumped;
static u64 origins[CLOCKS]; // what each showed when the run's clock began, or 0 if there is no such clock
static struct timezone zone;

u64 run_time(void) { return worked + jumped; }
u64 work_time(void) { return worked; }
void count_work(u64 span) { worked += span; }
void jump_to(u64 time) { jumped += time - MIN(time, run_time()); }

void adopt_clocks(void) {
  for (u32 clock = 0; clock < CLOCKS; clock++) {
    struct timespec time;
    if (failed(sys(clock_gettime, clock, &time))) continue;
    origins[clock] = setup.fixed_clock ? FIXED_EPOCH * NANOS_PER_SECOND : time.tv_sec * NANOS_PER_SECOND + time.tv_nsec;
  }
  origins[CLOCK_REALTIME_COARSE] = origins[CLOCK_REALTIME];
  origins[CLOCK_MONOTONIC_COARSE] = origins[CLOCK_MONOTONIC];
  sys(gettimeofday, NULL, &zone);
}

bool counts_work(u32 clock) { return (i32)clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID; }

bool is_clock(u32 clock) {
  if ((i32)clock >= 0) return clock < CLOCKS && origins[clock];
  u32 owner = ~clock >> OWNER_SHIFT;
  if ((clock & KIND_MASK) == KIND_DESCRIPTOR || (owner && !find_thread(owner))) step_aside(REASON_SYSCALL, SYS_clock_gettime);
  return true;
}

u64 time_on(u32 clock) { return counts_work(clock) ? FIRST_WORK_NANOS + worked : origins[clock] + run_time(); }

u64 run_time_at(u32 clock, u64 time) { return time == FOR_EVER ? FOR_EVER : time - MIN(time, origins[clock]); }

i64 nanos_from(struct timespec time, u64 *nanos) {
  if (time.tv_sec < 0 || (u64)time.tv_nsec >= NANOS_PER_SECOND) return -EINVAL;
  *nanos = time.tv_sec >= INT64_MAX / NANOS_PER_SECOND ? FOR_EVER : (u64)time.tv_sec * NANOS_PER_SECOND + time.tv_nsec;
  return 0;
}

i64 read_nanos(u64 addr, u64 *nanos) {
  struct timespec time;
  return copy_in(&time, addr, sizeof time) ? -EFAULT : nanos_from(time, nanos);
}

i64 write_nanos(u64 addr, u64 nanos) {
  struct timespec time = timespec_of(MIN(nanos, INT64_MAX));
  return copy_out(addr, &time, sizeof time);
}

static u64 read_clock(u32 clock) {
  worked += READING_NANOS;
  return time_on(clock);
}

i64 sys_clock_gettime(const struct call *c) {
  return is_clock(c->arg[0]) ? write_nanos(c->arg[1], read_clock(c->arg[0])) : -EINVAL;
}

i64 sys_clock_getres(const struct call *c) {
  i32 clock = c->arg[0];
  struct timespec step;
  if (!is_clock(clock)) return -EINVAL;
  if (clock < 0) clock = ~0U << OWNER_SHIFT | (clock & KIND_MASK); // the real kernel does not know our threads
  i64 error = sys(clock_getres, clock, &step);
  return error || !c->arg[1] ? error : copy_out(c->arg[1], &step, sizeof step);
}

i64 sys_gettimeofday(const struct call *c) {
  struct timeval time = timeval_of(read_clock(CLOCK_REALTIME));
  if (c->arg[0] && copy_out(c->arg[0], &time, sizeof time)) return -EFAULT;
  return c->arg[1] ? copy_out(c->arg[1], &zone, sizeof zone) : 0;
}

i64 sys_time(const struct call *c) {
  time_t seconds = read_clock(CLOCK_REALTIME) / NANOS_PER_SECOND;
  return c->arg[0] && copy_out(c->arg[0], &seconds, sizeof seconds) ? -EFAULT : seconds;
}

i64 sys_times(const struct call *c) {
  struct tms used = {.tms_utime = time_on(CLOCK_PROCESS_CPUTIME_ID) / NANOS_PER_CLOCK_TICK};
  if (c->arg[0] && copy_out(c->arg[0], &used, sizeof used)) return -EFAULT;
  return read_clock(CLOCK_MONOTONIC) / NANOS_PER_CLOCK_TICK;
}

// Says whether a sleep or a timer can follow a clock.
i64 check_waiting_clock(u32 clock, u64 number) {
  if (clock == CLOCK_REALTIME_ALARM || clock == CLOCK_BOOTTIME_ALARM) step_aside(REASON_SYSCALL, number); // they take a privilege
  if (!is_clock(clock)) return -EINVAL;
  bool only_shows = clock == CLOCK_MONOTONIC_RAW || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_MONOTONIC_COARSE;
  return only_shows ? -EOPNOTSUPP : 0;
}
