// The run's clock.
#include "wait.h"

u64 run_time(void) { return run->slept * NANOS_PER_MILLI; }

u64 time_on(u32 clock) {
  struct timespec time = {0};
  sys(clock_gettime, clock, &time);
  return time.tv_sec * NANOS_PER_SECOND + time.tv_nsec;
}

u64 run_time_at(u32 clock, u64 time) {
  u64 now = time_on(clock);
  return time > now ? later_by(run_time(), time - now) : 0;
}

i64 nanos_from(struct timespec time, u64 *nanos) {
  if (time.tv_sec < 0 || (u64)time.tv_nsec >= NANOS_PER_SECOND) return -EINVAL;
  *nanos = time.tv_sec >= INT64_MAX / NANOS_PER_SECOND ? FOR_EVER : (u64)time.tv_sec * NANOS_PER_SECOND + time.tv_nsec;
  return 0;
}

i64 read_nanos(u64 addr, u64 *nanos) {
  struct timespec time;
  return copy_in(&time, addr, sizeof time) ? -EFAULT : nanos_from(time, nanos);
}
