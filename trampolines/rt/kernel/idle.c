// What happens when every thread waits: the clock jumps to the first thing that is due, or the run ends.
// It ends as an exit if the program is idle, and as a hang if it is stuck or asleep. docs/runtime-threads.md has the rule.
#include "../run/timer.h"
#include "network.h"
#include "process.h"
#include "scheduler.h"
#include "thread.h"

#define HORIZON (MAX_SLEPT * NANOS_PER_MILLI)

enum {
  // A jump is a tick if nothing new comes of it. A program is idle after IDLE_TICKS in a row,
  MAX_SAME_TICKS = 128, // or after fewer, if they wake threads that have the same registers each time,
  FEW_TICKS = 8,        // or after a few, if its time is up.
};

static RESTORED struct {
  u64 skipped;    // by all jumps
  u64 input_uses; // at the last one
  u32 ticks, same_ticks;
  u32 jumps_since_move; // of the peer
  u64 last_tick, longest_gap; // in real cycles
  u32 slept_to_target; // run->slept, for as long as no target is reached
  bool overslept;      // it has gone past the horizon, only to show whether it sleeps in a loop
} so_far;

// A forked run really spends the time that start-up has skipped here.
void forget_waits(void) {
  control->start_millis = MIN(run_time() / NANOS_PER_MILLI, UINT32_MAX);
  zero(&so_far, sizeof so_far);
}

static _Noreturn void end_hung(void) { end_run(STATUS_TIMED_OUT, 0); }

// Whoever repeats the run for real allows for its sleep, and need not wait beyond its target.
static _Noreturn void end_idle(void) {
  if (has_deadlock()) end_hung();
  run->facts |= FACT_IDLE;
  run->slept = run->facts & FACT_REACHED ? so_far.slept_to_target : 0;
  end_run(STATUS_EXITED, 0);
}

// A program that does much at each tick may use up its real time before its ticks.
_Noreturn void time_out(void) {
  bool still_ticks = so_far.ticks >= FEW_TICKS && cycles() - so_far.last_tick < 2 * so_far.longest_gap;
  if (still_ticks && !control->cut_micros) end_idle();
  end_hung();
}

// What a run does beyond the horizon, no real run would be given the time for.
void conclude_run(void) {
  if (!so_far.overslept) return;
  if (!(run->facts & FACT_IDLE)) {
    run->status = STATUS_TIMED_OUT;
    run->code = 0;
  }
  if (so_far.slept_to_target < MAX_SLEPT) return;
  run->facts &= ~FACT_REACHED;
  run->slept = run->facts & FACT_IDLE ? 0 : run->slept;
  zero(SHARED(setup.counters), MAX_TARGETS);
}

// Nothing from outside would make room in a program's own pipe, or give it a lock.
static bool waits_for_event(const struct thread *t) {
  switch (t->call.number) {
  case SYS_futex:
  case SYS_nanosleep:
  case SYS_clock_nanosleep:
  case SYS_write:
  case SYS_writev:
  case SYS_sendto:
  case SYS_sendmsg: return false;
  }
  return true;
}

static struct timeout timeout_of(const struct thread *t) {
  const struct call *c = &t->call;
  const u64 kept[] = {c->rbx, c->rbp, c->r12, c->r13, c->r14, c->r15};
  struct timeout timeout = {.place = mix(nominal_pc(c->resume)) ^ c->sp};
  for (u64 i = 0; i < LENGTH(kept); i++) timeout.registers = mix(timeout.registers) ^ kept[i];
  return timeout;
}

static bool waits_again(const struct thread *t) { return timeout_of(t).place == t->last_timeout.place; }

static u64 next_wake(void) {
  u64 time = next_timer();
  EACH_THREAD(t) {
    if (t->wait.wake) time = MIN(time, t->wait.wake);
  }
  return time;
}

static bool is_within_horizon(u64 time) { return later_by(so_far.skipped, time - MIN(time, run_time())) < HORIZON; }

// Says whether something that does not repeat is still to come after this jump.
static bool awaits_more(u64 time) {
  EACH_THREAD(t) {
    if (t->wait.wake > time && is_within_horizon(t->wait.wake) && !waits_again(t)) return true;
  }
  return is_within_horizon(next_single_timer(time)) || is_within_horizon(next_single_timer_file(time));
}

// Returns whether every thread that wakes is as it was when it last woke.
static bool note_timeouts(u64 time) {
  bool is_same = true, wakes_any = false;
  EACH_THREAD(t) {
    if (!t->wait.wake || t->wait.wake > time) continue;
    struct timeout timeout = timeout_of(t);
    is_same &= timeout.place == t->last_timeout.place && timeout.registers == t->last_timeout.registers;
    wakes_any = true;
    t->last_timeout = timeout;
  }
  return is_same && wakes_any;
}

static void count_tick(u64 time) {
  bool is_unread = !input_uses && input.size;
  bool is_new = starting_up || is_unread || input_uses != so_far.input_uses || awaits_more(time);
  bool is_same = note_timeouts(time);
  u64 now = cycles();
  so_far.longest_gap = so_far.ticks ? MAX(so_far.longest_gap, now - so_far.last_tick) : 0;
  so_far.last_tick = now;
  so_far.input_uses = input_uses;
  so_far.ticks = is_new ? 0 : so_far.ticks + 1;
  so_far.same_ticks = is_new || !is_same ? 0 : so_far.same_ticks + 1;
  if (so_far.ticks >= IDLE_TICKS || so_far.same_ticks >= MAX_SAME_TICKS) end_idle();
}

// Nothing is due before the horizon. This returns if the run may look past it.
static void face_horizon(u64 time) {
  if (starting_up && time == FOR_EVER && !setup.channel.socket) step_aside(REASON_SYSCALL, current->call.number);
  if (starting_up) end_hung();
  EACH_THREAD(t) {
    if (waits_for_event(t) || (t->wait.wake == time && waits_again(t))) end_idle();
  }
  if (time != FOR_EVER && so_far.ticks >= FEW_TICKS) end_idle();
  if (time == FOR_EVER || so_far.overslept) end_hung();
  so_far.overslept = true;
}

// The program rests if it waits for an event, and no thread is in a sleep that a message may have brought it to.
static bool is_resting(void) {
  bool expects_more = false;
  EACH_THREAD(t) {
    bool sleeps = t->wait.wake && !waits_for_event(t);
    if (sleeps && !waits_again(t)) return false;
    expects_more |= sleeps || waits_for_event(t);
  }
  return expects_more;
}

// What the last message has put off for a moment is still a part of the run.
static bool has_errand(void) {
  enum { MOMENT = 100 * NANOS_PER_MILLI };
  u64 now = run_time();
  return !peer_has_message() && MIN(next_single_timer(now), next_single_timer_file(now)) < now + MOMENT;
}

// A sleep that a thread is in by now is none that this move brings it to. That is noted first, as the move may take the snapshot.
static bool let_peer_move(void) {
  if (!peer_has_move()) return false;
  so_far.jumps_since_move = 0;
  EACH_THREAD(t) t->last_timeout = timeout_of(t);
  return peer_moves();
}

// The peer calls as soon as it can. After that it moves when the program has dealt with its last move, or takes too long to.
// Returns whether it did. If it has no move left, the run ends.
static bool give_peer_turn(u64 time) {
  if (peer_is_absent() && let_peer_move()) return true;
  if (tried_fork) conclude_parent();
  if (!peer_was_let_in()) return false;
  bool is_ready = is_resting() && peer_was_heard() && !has_errand();
  bool is_late = so_far.jumps_since_move++ >= FEW_TICKS || !is_within_horizon(time);
  if (!is_ready && !(is_late && (is_resting() || peer_has_message()))) return false;
  if (!let_peer_move()) end_idle();
  return true;
}

// A program that never waits, but asks its sockets again and again, rests too.
void look_for_polling(void) {
  enum { ENOUGH_ASKS = 1024 };
  if (asks_in_vain >= ENOUGH_ASKS && !let_peer_move() && peer_was_let_in()) end_idle();
}

void pass_time(void) {
  if (is_out_of_time()) time_out();
  u64 time = MAX(next_wake(), run_time());
  asks_in_vain = 0;
  if (setup.channel.socket && give_peer_turn(time)) return;
  if (!is_within_horizon(time)) face_horizon(time);
  count_tick(time);
  so_far.skipped += time - run_time();
  run->slept = MIN(so_far.skipped / NANOS_PER_MILLI, MAX_SLEPT);
  if (!(run->facts & FACT_REACHED)) so_far.slept_to_target = run->slept;
  jump_to(time);
}
