// Alarms, interval timers and POSIX timers. Each sends a signal when the run's clock has come to its time.
#include "scheduler.h"
#include "thread.h"

enum { MAX_TIMERS = 1024, INTERVAL_TIMERS = 3 };

struct timer {
  struct timer *next;
  u64 due, interval; // due is 0 while it is not armed
  u32 clock;
  u32 thread;           // the id of the one that gets the signal, or 0 for the process
  struct signal signal; // its number is 0 if it sends none
  i32 id;               // negative for an interval timer
  i32 overrun, earlier_overrun; // of the last signal that it sent, and of the one before
};

static RESTORED struct timer *timers, *spare;
static RESTORED u32 timer_count, ids_used;

#define EACH_TIMER(t) for (struct timer *t = timers; t; t = t->next)

static u64 now_of(const struct timer *t) { return counts_work(t->clock) ? work_time() : run_time(); }

bool has_armed_timer(void) {
  EACH_TIMER(t) {
    if (t->due && t->signal.number) return true;
  }
  return false;
}

// One that counts work does not move while every thread waits.
static bool ends_a_wait(const struct timer *t) { return t->due && t->signal.number && !counts_work(t->clock); }

u64 next_timer(void) {
  u64 time = FOR_EVER;
  EACH_TIMER(t) {
    if (ends_a_wait(t)) time = MIN(time, t->due);
  }
  return time;
}

u64 next_single_timer(u64 after) {
  u64 time = FOR_EVER;
  EACH_TIMER(t) {
    if (ends_a_wait(t) && !t->interval && t->due > after) time = MIN(time, t->due);
  }
  return time;
}

// A POSIX timer has one signal pending at most, which counts the others.
static void send_expiries(struct timer *t, u64 count) {
  struct thread *to = t->thread ? find_thread(t->thread) : NULL;
  if (!t->signal.number || (t->thread && !to)) return;
  struct signal *queued = t->id >= 0 ? queued_by_timer(t->id) : NULL;
  if (queued) {
    queued->overrun = MIN(queued->overrun + count, INT32_MAX);
    t->overrun = queued->overrun;
    return;
  }
  t->earlier_overrun = t->overrun;
  t->overrun = MIN(count - 1, INT32_MAX);
  if (t->id >= 0) t->signal.overrun = t->overrun;
  send_signal(to, &t->signal);
}

void expire_timers(void) {
  EACH_TIMER(t) {
    if (!t->due || t->due > now_of(t)) continue;
    u64 count = t->interval ? (now_of(t) - t->due) / t->interval + 1 : 1;
    t->due = t->interval ? later_by(t->due, count * t->interval) : 0;
    send_expiries(t, count);
  }
}

static struct timer *add_timer(struct timer model) {
  struct timer *t = spare ? spare : allocate(sizeof *t);
  spare = t->next;
  *t = model;
  t->next = timers;
  timers = t;
  return t;
}

// Whoever asks about a timer sees it as it is by now.
static struct timer *find_timer(i32 id) {
  expire_timers();
  EACH_TIMER(t) {
    if (t->id == id) return t;
  }
  return NULL;
}

static u64 left_of(const struct timer *t) { return t->due ? MIN(t->due - now_of(t), INT64_MAX) : 0; }

static void arm(struct timer *t, u64 span, u64 interval) {
  t->due = span ? later_by(now_of(t), span) : 0;
  t->interval = span ? interval : 0;
  was_concurrent |= span != 0;
}

static struct timer *interval_timer(u32 which) {
  static const u8 numbers[INTERVAL_TIMERS] = {[ITIMER_REAL] = SIGALRM, [ITIMER_VIRTUAL] = SIGVTALRM, [ITIMER_PROF] = SIGPROF};
  struct timer *t = find_timer(~which);
  if (t) return t;
  u32 clock = which == ITIMER_REAL ? CLOCK_MONOTONIC : CLOCK_PROCESS_CPUTIME_ID;
  return add_timer((struct timer){.id = ~which, .clock = clock, .signal = {.number = numbers[which], .code = SI_KERNEL}});
}

// What is left is rounded to the nearest second, but never to none.
i64 sys_alarm(const struct call *c) {
  struct timer *t = interval_timer(ITIMER_REAL);
  u64 left = left_of(t);
  arm(t, (u32)c->arg[0] * NANOS_PER_SECOND, 0);
  return left ? MAX((left + NANOS_PER_SECOND / 2 - 1) / NANOS_PER_SECOND, 1) : 0;
}

static struct itimerval interval_setting(const struct timer *t) {
  return (struct itimerval){timeval_of(MIN(t->interval, INT64_MAX)), timeval_of(left_of(t))};
}

static i64 nanos_from_timeval(struct timeval time, u64 *nanos) {
  if ((u64)time.tv_usec >= NANOS_PER_SECOND / NANOS_PER_MICRO) return -EINVAL;
  return nanos_from((struct timespec){time.tv_sec, time.tv_usec * NANOS_PER_MICRO}, nanos);
}

i64 sys_getitimer(const struct call *c) {
  if ((u32)c->arg[0] >= INTERVAL_TIMERS) return -EINVAL;
  struct itimerval setting = interval_setting(interval_timer(c->arg[0]));
  return copy_out(c->arg[1], &setting, sizeof setting);
}

i64 sys_setitimer(const struct call *c) {
  struct itimerval given = {0};
  u64 span, interval;
  if (c->arg[1] && copy_in(&given, c->arg[1], sizeof given)) return -EFAULT;
  if (nanos_from_timeval(given.it_value, &span) || nanos_from_timeval(given.it_interval, &interval)) return -EINVAL;
  if ((u32)c->arg[0] >= INTERVAL_TIMERS) return -EINVAL;
  struct timer *t = interval_timer(c->arg[0]);
  struct itimerval before = interval_setting(t);
  arm(t, span, interval);
  if (counts_work(t->clock)) t->interval = interval;
  return c->arg[2] ? copy_out(c->arg[2], &before, sizeof before) : 0;
}

static i64 take_event(struct timer *t, const struct sigevent *event) {
  t->signal.value = (u64)event->sigev_value.sival_ptr;
  switch (event->sigev_notify) {
  case SIGEV_NONE: t->signal.number = 0; return 0;
  case SIGEV_THREAD_ID:
    t->thread = event->_sigev_un._tid;
    if (!find_thread(t->thread)) return -EINVAL;
    __attribute__((fallthrough));
  case SIGEV_SIGNAL:
  case SIGEV_THREAD: // which only the C library tells apart
    t->signal.number = event->sigev_signo;
    return event->sigev_signo < 1 || event->sigev_signo > LAST_SIGNAL ? -EINVAL : 0;
  }
  return -EINVAL;
}

i64 sys_timer_create(const struct call *c) {
  struct sigevent event;
  u32 clock = c->arg[0];
  if (c->arg[1] && copy_in(&event, c->arg[1], sizeof event)) return -EFAULT;
  i64 error = check_waiting_clock(clock, c->number);
  if (error) return error;
  if (timer_count == MAX_TIMERS) return -EAGAIN;
  struct timer t = {.id = ids_used, .clock = clock, .signal = {.number = SIGALRM, .code = SI_TIMER, .timer = ids_used}};
  t.signal.value = t.id;
  ids_used++;
  if (c->arg[1] && take_event(&t, &event)) return -EINVAL;
  if (copy_out(c->arg[2], &t.id, sizeof t.id)) return -EFAULT;
  add_timer(t);
  timer_count++;
  return 0;
}

static struct timer *posix_timer(i32 id) { return id >= 0 ? find_timer(id) : NULL; }

static struct itimerspec posix_setting(const struct timer *t) {
  return (struct itimerspec){timespec_of(MIN(t->interval, INT64_MAX)), timespec_of(left_of(t))};
}

i64 sys_timer_gettime(const struct call *c) {
  const struct timer *t = posix_timer(c->arg[0]);
  if (!t) return -EINVAL;
  struct itimerspec setting = posix_setting(t);
  return copy_out(c->arg[1], &setting, sizeof setting);
}

// Versions of Linux differ on what becomes of one that the thread has kept waiting.
static void withdraw_signal(const struct timer *t, const struct call *c) {
  if (queued_by_timer(t->id) && current->blocked & signal_bit(t->signal.number)) step_aside(REASON_SYSCALL, c->number);
  discard_timer_signal(t->id);
}

i64 sys_timer_settime(const struct call *c) {
  struct itimerspec given;
  u64 span, interval;
  if (!c->arg[2]) return -EINVAL;
  if (copy_in(&given, c->arg[2], sizeof given)) return -EFAULT;
  struct timer *t = posix_timer(c->arg[0]);
  if (!t || nanos_from(given.it_value, &span) || nanos_from(given.it_interval, &interval)) return -EINVAL;
  struct itimerspec before = posix_setting(t);
  withdraw_signal(t, c);
  t->overrun = t->earlier_overrun = 0;
  arm(t, span, interval);
  if (span && c->arg[1] & TIMER_ABSTIME) {
    u64 origin = time_on(t->clock) - now_of(t);
    t->due = span > origin ? span - origin : 1;
    count_work(1); // so that a time long past is due even if the run's clock has not yet moved
    expire_timers();
  }
  return c->arg[3] ? copy_out(c->arg[3], &before, sizeof before) : 0;
}

i64 sys_timer_getoverrun(const struct call *c) {
  const struct timer *t = posix_timer(c->arg[0]);
  if (!t) return -EINVAL;
  return queued_by_timer(t->id) ? t->earlier_overrun : t->overrun;
}

i64 sys_timer_delete(const struct call *c) {
  struct timer *t = posix_timer(c->arg[0]), **link = &timers;
  if (!t) return -EINVAL;
  withdraw_signal(t, c);
  while (*link != t) link = &(*link)->next;
  *link = t->next;
  t->next = spare;
  spare = t;
  timer_count--;
  return 0;
}
