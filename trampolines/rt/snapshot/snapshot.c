// Takes the snapshot, and starts each run from it.
#include "../probes/probes.h"
#include "glibc.h"
#include "snapshot.h"

#include <cpuid.h>

bool snapshot_taken;

static struct call first_call;
static u8 vector_state[4096] __attribute__((aligned(64)));
static bool has_xsave;
static volatile bool running;
static u16 early_targets[MAX_TARGETS]; // those that start-up reaches
static u32 early_target_count;

// The mask selects x87, SSE, AVX and AVX-512.
#define VECTOR_STATE(instruction) __asm__ volatile(instruction " %0" : "+m"(vector_state) : "a"(0xe7), "d"(0))

static void save_vectors(void) {
  u32 a, b, features, d;
  __cpuid(1, a, b, features, d);
  has_xsave = features & bit_OSXSAVE;
  if (has_xsave) VECTOR_STATE("xsave64");
  else VECTOR_STATE("fxsave64");
}

static void restore_vectors(void) {
  if (has_xsave) VECTOR_STATE("xrstor64");
  else VECTOR_STATE("fxrstor64");
}

static _Noreturn void start_run(void) {
  begin_run();
  for (u32 i = 0; i < early_target_count; i++) mark_target(early_targets[i]);
  restart_ticks();
  running = true;
  restore_vectors();
  struct call c = first_call;
  serve_syscall(&c);
  resume_program(&c);
}

static _Noreturn void start_batch(void) {
  reply();
  await_command(SNAPSHOT_PROCESS);
  set_timer();
  start_run();
}

static _Noreturn void next_run(void) {
  bool more = finish_run();
  restore_memory();
  restore_kernel();
  if (more) start_run();
  start_batch();
}

// Outside a run there is nothing to go back to, and the process ends.
static void leave_run(void) {
  if (!running) return;
  running = false;
  on_own_stack(next_run);
}

// The fuzzer learns what start-up covers as if that were a run.
static void report_start_up(void) {
  for (u32 i = 0; i < MAX_TARGETS; i++)
    if (((u8 *)SHARED(setup.counters))[i]) early_targets[early_target_count++] = i;
  control->options = OPTION_TRACE;
  run->status = STATUS_EXITED;
  finish_run();
  run->status = STATUS_RUNNING;
}

static _Noreturn void take_snapshot(struct call *c) {
  save_vectors();
  first_call = *c;
  report_start_up();
  adopt_process();
  read_layout();
  claim_shortcuts();
  shorten_printing();
  start_tracking();
  memory = &snapshot_memory;
  if (!save_kernel()) step_aside(REASON_MEMORY, 0);
  watch_counters();
  refuse_modules();
  snapshot_taken = true;
  control->snapshot_id = sys(getpid);
  start_batch();
}

void prepare_snapshot(void) {
  after_run = leave_run;
  reserve_shortcuts();
  control->starting_id = sys(getpid);
  if (!create_timer()) step_aside(REASON_KERNEL, 0);
}

// A shortcut may cover the instruction at which every run starts.
void moved_resume(u64 from, u64 to) {
  if (first_call.resume == from) first_call.resume = to;
}

void serve_syscall(struct call *c) {
  if (!snapshot_taken && touches_input(c)) take_snapshot(c);
  c->number = emulate(c);
  if (is_out_of_time()) time_out();
}

// The runtime's own tables may be half changed, so a run is not ended while it is in there.
void count_tick(u64 pc) {
  note_tick(running);
  if (running && is_out_of_time() && (!in_runtime(pc) || is_blocked_in_real_call(pc))) time_out();
}
