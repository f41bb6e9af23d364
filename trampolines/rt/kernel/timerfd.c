// timerfd: a timer on the run's clock. It is brought up to date whenever someone looks at it.
#include "events.h"

#include <sys/timerfd.h>

struct timer_file {
  struct file file;
  u32 clock;
  u64 due; // on the run's clock, or FOR_EVER
  u64 period;
  u64 expirations; // that have not been read
  struct timer_file *next;
};

static RESTORED struct timer_file *timers;

u64 next_single_timer_file(u64 after) {
  u64 time = FOR_EVER;
  for (const struct timer_file *timer = timers; timer; timer = timer->next)
    if (!timer->period && timer->due > after) time = MIN(time, timer->due);
  return time;
}

// One that is ready already need not wake anyone again.
static void catch_up(struct timer_file *timer) {
  u64 now = run_time(), due = timer->due;
  if (due > now) return;
  u64 count = timer->period ? (now - due) / timer->period + 1 : 1;
  timer->due = timer->period ? later_by(due, count * timer->period) : FOR_EVER;
  if (!timer->expirations) notify_at(&timer->file, POLLIN, due);
  timer->expirations += count;
}

static i64 timer_ready(struct file *f, u16 events) {
  struct timer_file *timer = (struct timer_file *)f;
  catch_up(timer);
  if (!timer->expirations && events & POLLIN) wake_at(timer->due);
  return timer->expirations ? events & POLLIN : 0;
}

static i64 timer_read(struct file *f, const struct transfer *t) {
  struct timer_file *timer = (struct timer_file *)f;
  i64 error = check_record_transfer(t, sizeof(u64));
  if (error) return error;
  if (!timer_ready(f, POLLIN)) return would_block(f);
  u64 count = timer->expirations;
  timer->expirations = 0;
  return (i64)scatter(t, 0, &count, sizeof count) ?: -EFAULT;
}

static void timer_close(struct file *f) {
  struct timer_file **link = &timers;
  while (&(*link)->file != f) link = &(*link)->next;
  *link = (*link)->next;
  return_block(f, sizeof(struct timer_file));
}

static const struct file_ops timer_ops = {
    ANONYMOUS_OPS,
    .is_unprompted = true,
    .read = timer_read,
    .ioctl = refuse_ioctl,
    .ready = timer_ready,
    .close = timer_close,
};

i64 sys_timerfd_create(const struct call *c) {
  u32 clock = c->arg[0], flags = c->arg[1];
  if (flags & ~CREATION_FLAGS) return -EINVAL;
  if (clock == CLOCK_REALTIME_ALARM || clock == CLOCK_BOOTTIME_ALARM) step_aside(REASON_SYSCALL, c->number);
  if (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC && clock != CLOCK_BOOTTIME) return -EINVAL;
  i64 fd = open_anonymous(&timer_ops, sizeof(struct timer_file), flags);
  if (failed(fd)) return fd;
  struct timer_file *timer = (struct timer_file *)file_of(fd);
  timer->clock = clock;
  timer->due = FOR_EVER;
  timer->next = timers;
  timers = timer;
  return fd;
}

static i64 find_timer(u64 fd, struct timer_file **timer) {
  struct file *f = usable_file_of(fd);
  *timer = (struct timer_file *)f;
  if (!f) return -EBADF;
  return f->ops == &timer_ops ? 0 : -EINVAL;
}

static struct itimerspec setting_of(struct timer_file *timer) {
  catch_up(timer);
  u64 left = timer->due == FOR_EVER ? 0 : timer->due - run_time();
  return (struct itimerspec){timespec_of(timer->period), timespec_of(left)};
}

i64 sys_timerfd_gettime(const struct call *c) {
  struct timer_file *timer;
  i64 error = find_timer(c->arg[0], &timer);
  if (error) return error;
  struct itimerspec setting = setting_of(timer);
  return copy_out(c->arg[1], &setting, sizeof setting);
}

static u64 due_time(const struct timer_file *timer, u64 value, bool absolute) {
  if (!value) return FOR_EVER;
  if (!absolute) return later_by(run_time(), value);
  u64 now = time_on(timer->clock);
  // The run's clock has no times from before it began, so it cannot count the periods since one.
  if (timer->period && value < now && now - value > run_time()) step_aside(REASON_SYSCALL, SYS_timerfd_settime);
  return run_time_at(timer->clock, value);
}

i64 sys_timerfd_settime(const struct call *c) {
  u32 flags = c->arg[1];
  struct itimerspec wanted;
  u64 period, value;
  if (copy_in(&wanted, c->arg[2], sizeof wanted)) return -EFAULT;
  if (flags & ~(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET)) return -EINVAL;
  if (nanos_from(wanted.it_interval, &period) || nanos_from(wanted.it_value, &value)) return -EINVAL;
  struct timer_file *timer;
  i64 error = find_timer(c->arg[0], &timer);
  if (error) return error;
  struct itimerspec before = setting_of(timer);
  timer->period = period;
  timer->expirations = 0;
  timer->due = due_time(timer, value, flags & TFD_TIMER_ABSTIME);
  return c->arg[3] ? copy_out(c->arg[3], &before, sizeof before) : 0;
}
