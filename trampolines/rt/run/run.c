// The life of a run and of a batch.
#include "process.h"

#include <linux/futex.h>

struct run *run;
u32 batch_number;
volatile bool awaiting_command;
void (*after_run)(void);

// Mutants may be far slower than the fuzzer thought. After this, about 7 ms, it gets to think again.
enum { MAX_BATCH_CYCLES = 16 << 20 };

static u64 batch_started, started;
static u32 rung[PROCESSES];
static u32 count, done; // of the batch; the program can write over the shared ones

void reply(void) {
  __atomic_add_fetch(&control->replies, 1, __ATOMIC_RELEASE);
  sys(futex, &control->replies, FUTEX_WAKE, 1);
}

void await_command(int process) {
  u32 *doorbell = &control->doorbell[process];
  awaiting_command = true;
  while (__atomic_load_n(doorbell, __ATOMIC_ACQUIRE) == rung[process]) sys(futex, doorbell, FUTEX_WAIT, rung[process], NULL);
  awaiting_command = false;
  rung[process] = *doorbell;
  batch_number++;
  count = MIN(control->count, MAX_BATCH);
  done = 0;
  control->trace_used = control->output_used = control->compare_count = 0;
  apply_patches();
  forget_readable();
  batch_started = cycles();
}

void begin_run(void) {
  run = &control->runs[done];
  bool fits = (u64)run->offset + run->size <= setup.traces - setup.inputs;
  divide_input((struct input){SHARED(setup.inputs + (fits ? run->offset : 0)), fits ? run->size : 0});
  run->status = STATUS_RUNNING;
  run->code = run->detail = run->facts = run->handled = run->slept = run->trace_size = run->output_size = 0;
  run->compare_start = control->compare_count;
  for (u64 i = 0; i < LENGTH(run->places); i++) run->places[i] = 0;
  reset_states(control->arm);
  control->current++;
  reset_clock(run);
  started = cycles();
}

void discount(u64 spent) { started += spent; }

// After a whole timeout there is none: the other inputs may be as slow.
static bool has_time(void) {
  if (control->cut_micros) return started + run->cycles - batch_started < MAX_BATCH_CYCLES;
  return run->status != STATUS_TIMED_OUT;
}

// Returns whether the batch goes on.
bool finish_run(void) {
  run->cycles = cycles() - started;
  run->length = finish_modules();
  run->compare_count = control->compare_count - run->compare_start;
  collect_coverage(run);
  done++;
  control->done = done;
  bool room = (u64)control->trace_used + setup.counter_count <= setup.trace_limit;
  bool output_room = !setup.output_size || control->output_used <= setup.output_size - MAX_OUTPUT;
  bool log_room = control->compare_count <= COMPARE_ROOM - MAX_COMPARES;
  return done < count && room && output_room && log_room && has_time();
}

// The next run that begins has the same input.
void forget_run(void) {
  u32 used = control->trace_used;
  collect_coverage(run);
  control->trace_used = used;
}

// A run that has reached a target goes on to its end: the crash may come later.
void mark_target(u32 target) {
  ((u8 *)SHARED(setup.counters))[target] = 1;
  if (run->facts & FACT_REACHED) return;
  run->facts |= FACT_REACHED;
  if (!(control->arm & ARM_ALWAYS)) set_armed(0);
}

_Noreturn void end_run(u32 status, u32 code) {
  // Of a run's processes and threads, the first to end it decides.
  if (run->status == STATUS_RUNNING) {
    run->status = status;
    run->code = code;
  }
  if (after_run) after_run();
  exit_process(0);
}

// Ends a run that cannot go on exactly. The fuzzer gives its input to the fork server.
_Noreturn void step_aside(u32 reason, u32 detail) {
  run->detail = detail;
  end_run(STATUS_UNSUPPORTED, reason);
}
