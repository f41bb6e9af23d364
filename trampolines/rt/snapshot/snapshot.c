// Takes the snapshot, and starts each run from it.
#include "../probes/probes.h"
#include "../run/process.h"
#include "glibc.h"
#include "snapshot.h"

bool snapshot_taken;

static int own_process; // SNAPSHOT_PROCESS or PREFIX_PROCESS
// Where each run starts: at a call, at an instruction that reads an argument or a variable, or at the peer's next message.
static enum { AT_CALL, AT_INSTRUCTION, AT_MESSAGE } start;
static struct call first_call;
static u32 prefix;
static u64 prefix_length;
static volatile bool running;
static u16 early_marks[OWN_COUNTERS]; // the counters of the targets and the waypoints that start-up passes
static u32 early_mark_count;

static void mark_again(u32 counter) {
  ((u8 *)SHARED(setup.counters))[counter] = 1;
  if (counter >= MAX_TARGETS) return;
  if (control->arm & ARM_FOR_GROUP) run->facts |= FACT_PASSED;
  else mark_target(counter);
}

static _Noreturn void start_run_with(u32 facts) {
  begin_run();
  run->facts = facts;
  for (u32 i = 0; i < early_mark_count; i++) mark_again(early_marks[i]);
  restart_ticks();
  running = true;
  restore_processor();
  fill_words();
  if (prefix) {
    restore_counts();
    state_of(0)->length += prefix_length;
  }
  if (start == AT_MESSAGE) peer_moves();
  if (start != AT_CALL) continue_program();
  struct call c = first_call;
  c.resume = actual_pc(c.resume);
  serve_syscall(&c);
  resume_program(&c);
}

static _Noreturn void start_run(void) {
  proven_forks = 0;
  start_run_with(0);
}

static _Noreturn void start_batch(void) {
  reply();
  await_command(own_process);
  set_timer();
  start_run();
}

static _Noreturn void next_run(void) {
  conclude_run();
  bool is_repeated = run->status == STATUS_UNSUPPORTED && run->code == REASON_AGAIN;
  if (is_repeated) forget_run();
  conclude_files();
  bool more = is_repeated || finish_run();
  restore_memory();
  restore_kernel();
  if (more) start_run();
  start_batch();
}

// The input is run again, and the fork whose parent has just exited returns as in the child.
static _Noreturn void run_as_child(void) {
  u32 facts = run->facts; // what the parent has covered and reached stays
  finish_modules();
  conclude_files();
  restore_memory();
  restore_kernel();
  proven_forks++;
  start_run_with(facts);
}

// Outside a run there is nothing to go back to, and the process ends.
static void leave_run(void) {
  if (!running) return;
  running = false;
  abandon_tick();
  bool was_parent = run->status == STATUS_UNSUPPORTED && run->code == REASON_DAEMON;
  on_own_stack(was_parent && proven_forks < MAX_DAEMONS ? run_as_child : next_run);
}

// The fuzzer learns what start-up covers as if that were a run.
static void report_start_up(void) {
  for (u32 i = 0; i < OWN_COUNTERS; i++)
    if (((u8 *)SHARED(setup.counters))[i] && (i < MAX_TARGETS || i >= FIRST_STEP)) early_marks[early_mark_count++] = i;
  control->options = OPTION_TRACE;
  run->status = STATUS_EXITED;
  finish_run();
  run->status = STATUS_RUNNING;
}

static _Noreturn void take_snapshot(void) {
  save_processor();
  before_message = NULL;
  protect_words(PROT_RW);
  prefix_length = finish_modules();
  if (prefix && !keep_counts()) step_aside(REASON_MEMORY, 0);
  report_start_up();
  adopt_process();
  drop_unloaded_modules();
  read_layout();
  claim_shortcuts();
  shorten_printing();
  with_first_thread_block(start_tracking);
  forget_waits();
  memory = &snapshot_memory;
  if (!save_kernel()) step_aside(REASON_MEMORY, 0);
  watch_counters();
  settle_modules();
  snapshot_taken = true;
  control->snapshot_ids[own_process] = sys(getpid);
  start_batch();
}

// A run after a prefix shows what it would have from the first snapshot, so it counts the prefix, and not the start-up.
static void on_message(u32 index) {
  if (prefix && !index) {
    forget_counts();
    reset_states(0);
  }
  if (index < prefix) return;
  start = AT_MESSAGE;
  take_snapshot();
}

// If the runtime has touched it, for a call, that call is made again.
_Noreturn void take_snapshot_at(const ucontext_t *context) {
  if (in_runtime(context->uc_mcontext.gregs[REG_RIP])) {
    load_vectors_of(context);
  } else {
    start = AT_INSTRUCTION;
    interrupt(context);
  }
  on_own_stack(take_snapshot);
}

void prepare_snapshot(int process) {
  own_process = process;
  prefix = process == PREFIX_PROCESS ? control->session.prefix : 0;
  before_message = on_message;
  after_run = leave_run;
  show_own_threads();
  reserve_shortcuts();
  control->starting_ids[process] = sys(getpid);
  if (!create_timer()) step_aside(REASON_KERNEL, 0);
}

// Returns whether the call has been put off.
static bool serve_start_up(struct call *c) {
  first_call = *c;
  if (!touches_input(c)) return false;
  if (!let_others_go_first(c)) take_snapshot();
  return true;
}

void serve_syscall(struct call *c) {
  if (!snapshot_taken && serve_start_up(c)) return;
  if (is_out_of_time()) time_out();
  c->number = emulate(c);
  if (was_concurrent) watch_for_spins();
}

// The runtime's own tables may be half changed, so a run is not ended while it is in there.
void count_tick(u64 pc) {
  note_tick(running);
  if (!running) return;
  if (!in_runtime(pc)) look_at_run(pc);
  if (is_out_of_time() && (!in_runtime(pc) || is_blocked_in_real_call(pc))) time_out();
}
