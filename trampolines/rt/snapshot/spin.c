// Takes the processor from a thread that spins with no system call, and so would never let another thread or a timer in.
//
// Only real time can do that, which would make runs differ. So a thread is interrupted only if it gets nowhere,
// when the moment does not matter, or as a last resort in a run that is well on its way to a timeout.
#include "snapshot.h"

enum {
  PERIOD_NANOS = 100000,
  QUIET_TICKS = 512,     // after which the timer stops, if it was of no use
  SAMPLES = 16,          // a loop may pass through several states
  SIGHTINGS = 3,         // of one state; two may be one moment, if the process lost its core in between
  START_UP_TICKS = 5000, // after which start-up is late
};

static int timer;
static bool is_created, is_watching;
static u32 quiet_ticks;
static struct {
  u32 run; // as control->current counts
  u32 ticks, counted_ticks; // the latter are on the run's clock already
  u64 samples[SAMPLES];
} seen;

static void set_watching(bool on) {
  struct timespec period = timespec_of(on ? PERIOD_NANOS : 0);
  struct itimerspec setting = {period, period};
  if (on != is_watching) sys(timer_settime, timer, 0, &setting, NULL);
  is_watching = on;
}

void watch_for_spins(void) {
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SPIN_TICK};
  if (!is_created) is_created = !failed(sys(timer_create, CLOCK_MONOTONIC, &event, &timer));
  quiet_ticks = 0;
  if (is_created) set_watching(true);
}

static bool gets_nowhere(const greg_t *registers) {
  u64 state = 0;
  for (int i = REG_R8; i <= REG_RSP; i++) state = mix(state) ^ registers[i];
  seen.samples[seen.ticks % SAMPLES] = state;
  u32 sightings = 0;
  for (u32 i = 0; i < SAMPLES; i++) sightings += seen.samples[i] == state;
  return sightings >= SIGHTINGS;
}

// The timer may have started only at half of the timeout.
static bool is_late(bool is_start_up) {
  if (is_start_up) return seen.ticks > START_UP_TICKS;
  return (u64)seen.ticks * PERIOD_NANOS > control->timeout_millis * NANOS_PER_MILLI * 3 / 8;
}

u64 look_for_spin(const ucontext_t *context, bool is_start_up) {
  const greg_t *registers = context->uc_mcontext.gregs;
  if (seen.run != control->current) {
    zero(&seen, sizeof seen);
    seen.run = control->current;
  }
  bool may_interrupt = !in_runtime(registers[REG_RIP]) && is_concurrent();
  seen.ticks += may_interrupt;
  quiet_ticks++;
  if (quiet_ticks > QUIET_TICKS && !is_start_up && !(may_interrupt && seen.ticks > 1)) set_watching(false);
  if (!may_interrupt || !(gets_nowhere(registers) || is_late(is_start_up))) return 0;
  u64 passed = seen.ticks - seen.counted_ticks;
  seen.counted_ticks = seen.ticks;
  quiet_ticks = 0;
  return passed * PERIOD_NANOS;
}
