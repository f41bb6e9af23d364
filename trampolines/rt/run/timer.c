// A periodic timer, so that a run starts with no system call. Ticks that come while the process
// is kept from its core count as one, so a busy machine does not make runs time out.
#include "timer.h"

enum {
  TICKS_PER_TIMEOUT = 4,
  TICKS_PER_CUT = 2,  // a cut is short, and each tick costs some microseconds
  MAX_IDLE_TICKS = 2, // while it waits for a batch, ticks would only take the core from the fuzzer
};

static int timer;
static volatile u64 period; // in nanoseconds, or 0 if it stands still
static volatile u32 ticks, idle_ticks;
static u32 allowed_ticks = TICKS_PER_TIMEOUT;

volatile bool in_tick;

static signal_set all_ticks(void) { return signal_bit(TICK) | signal_bit(SPIN_TICK); }

// On a machine that stalls, ticks would else interrupt each other until the stack for signals is full.
void handle_ticks(handler_fn *handler) {
  handle_signal_without(TICK, handler, all_ticks());
  handle_signal_without(SPIN_TICK, handler, all_ticks());
}

void abandon_tick(void) {
  if (!in_tick) return;
  in_tick = false;
  signal_set blocked = all_ticks();
  sys(rt_sigprocmask, SIG_UNBLOCK, &blocked, NULL, sizeof blocked);
}

u64 timeout_nanos(void) {
  return control->cut_micros ? control->cut_micros * 1000UL : control->timeout_millis * NANOS_PER_MILLI;
}

bool create_timer(void) {
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = TICK};
  return !failed(sys(timer_create, CLOCK_MONOTONIC, &event, &timer));
}

static void set_period(u64 nanos) {
  if (period == nanos) return;
  period = nanos;
  struct itimerspec setting = {timespec_of(nanos), timespec_of(nanos)};
  sys(timer_settime, timer, 0, &setting, NULL);
}

void set_timer(void) {
  allowed_ticks = control->cut_micros ? TICKS_PER_CUT : TICKS_PER_TIMEOUT;
  set_period(timeout_nanos() / allowed_ticks);
}

void restart_ticks(void) {
  ticks = 0;
  idle_ticks = 0;
}

void note_tick(bool running) {
  if (running) ticks++;
  else if (awaiting_command && ++idle_ticks > MAX_IDLE_TICKS) set_period(0);
}

bool is_out_of_time(void) { return ticks > allowed_ticks; }
