// Takes the processor from a thread that spins with no system call, and so would never let another thread or a timer in.
//
// Only real time can do that, which would make runs differ. So a thread is interrupted only if it gets nowhere,
// when the moment does not matter, or as a last resort in a run that is well on its way to a timeout.
#include "snapshot.h"

enum {
  // The timer is quick for as long as that is of use, since each tick costs some microseconds.
  QUICK_NANOS = 100000,
  SLOW_NANOS = 1000000,
  QUIET_TICKS = 512, // of no use, after which it slows down, or stops if no run is going on
  SAMPLES = 16,      // a loop may pass through several states
  SIGHTINGS = 3,     // of one state; two may be one moment, if the process lost its core in between
  PAUSES = 2,        // one may be a lock's short spin, which ends by itself
  LATE_START_UP_NANOS = 500000000,
};

static int timer;
static bool is_created;
static volatile u32 period; // or 0
static u32 quiet_ticks;
static struct {
  u32 run; // as control->current counts
  u32 ticks;
  u64 nanos, counted_nanos; // the latter are on the run's clock already
  bool has_called;          // since the last tick
  u32 pauses;               // these are since the last call
  u64 samples[SAMPLES];
} seen;

static void set_period(u32 nanos) {
  struct itimerspec setting = {timespec_of(nanos), timespec_of(nanos)};
  quiet_ticks = 0;
  if (nanos == period) return;
  period = nanos;
  if (is_created) sys(timer_settime, timer, 0, &setting, NULL);
}

// This comes after each call. A loop that makes calls gives way by their count, so it is no spin.
void watch_for_spins(void) {
  seen.has_called = true;
  if (period) return;
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SPIN_TICK};
  if (!is_created) is_created = !failed(sys(timer_create, CLOCK_MONOTONIC, &event, &timer));
  set_period(QUICK_NANOS);
}

// A spin that counts its rounds has other registers each time. But it says what it is, and mostly stands just after that.
static bool has_paused(u64 pc) {
  static const u8 pause[] = {0xf3, 0x90};
  u8 code[2 * sizeof pause];
  if (copy_in(code, pc - sizeof pause, sizeof code)) return false;
  return same(code, pause, sizeof pause) || same(code + sizeof pause, pause, sizeof pause);
}

static bool gets_nowhere(const greg_t *registers) {
  if (seen.has_called) {
    seen.has_called = false;
    seen.pauses = 0;
    zero(seen.samples, sizeof seen.samples);
  }
  seen.pauses += has_paused(registers[REG_RIP]);
  u64 state = 0;
  for (int i = REG_R8; i <= REG_RSP; i++) state = mix(state) ^ registers[i];
  seen.samples[seen.ticks % SAMPLES] = state;
  u32 sightings = 0;
  for (u32 i = 0; i < SAMPLES; i++) sightings += seen.samples[i] == state;
  return sightings >= SIGHTINGS || seen.pauses >= PAUSES;
}

static bool is_late(bool is_start_up) {
  return seen.nanos > (is_start_up ? LATE_START_UP_NANOS : control->timeout_millis * NANOS_PER_MILLI * 3 / 8);
}

static void note_quiet_tick(void) {
  quiet_ticks++;
  if (quiet_ticks > QUIET_TICKS) set_period(period == SLOW_NANOS && awaiting_command ? 0 : SLOW_NANOS);
}

u64 look_for_spin(const ucontext_t *context, bool is_start_up) {
  const greg_t *registers = context->uc_mcontext.gregs;
  if (seen.run != control->current) {
    zero(&seen, sizeof seen);
    seen.run = control->current;
  }
  if (in_runtime(registers[REG_RIP]) || !is_concurrent()) {
    note_quiet_tick();
    return 0;
  }
  seen.nanos += seen.ticks ? period : QUICK_NANOS; // the run may have only just begun
  seen.ticks++;
  if (!gets_nowhere(registers) && !is_late(is_start_up)) {
    note_quiet_tick();
    return 0;
  }
  set_period(QUICK_NANOS);
  seen.pauses = 0;
  u64 passed = seen.nanos - seen.counted_nanos;
  seen.counted_nanos = seen.nanos;
  return passed;
}
