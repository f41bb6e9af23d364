// The fork server. It forks a process for each run, or one that goes on to take a snapshot.
#include "follow.h"
#include "server.h"

#include <sys/prctl.h>
#include <sys/wait.h>

static i64 server_id;

static void on_crash(int number, siginfo_t *info, ucontext_t *context) {
  (void)info;
  const greg_t *registers = context->uc_mcontext.gregs;
  if (run->status == STATUS_RUNNING) note_crash_places(registers[REG_RIP], registers[REG_RSP]);
  end_run(STATUS_CRASHED, number);
}

// In a run's process, the signal kills as it would with no handler.
static void on_orphaned(int number, siginfo_t *info, ucontext_t *context) {
  if (sys(getpid) == server_id) end_all();
  on_crash(number, info, context);
}

static void catch_crashes(void) {
  static const u8 signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
  use_signal_stack();
  for (u64 i = 0; i < LENGTH(signals); i++) {
    struct action old;
    sys(rt_sigaction, signals[i], NULL, &old, sizeof(signal_set));
    if (old.handler == (u64)SIG_DFL) handle_signal(signals[i], on_crash);
  }
}

static bool prepare_files(void) {
  i64 error = write_input();
  if (!error) return true;
  run->detail = -error;
  run->status = STATUS_UNSUPPORTED;
  run->code = REASON_INPUT;
  return false;
}

// Returns true in the process of the run.
static bool run_one(signal_set awaited) {
  begin_run();
  if (!prepare_files()) return false;
  offer_input();
  i64 id = fork_group();
  if (id) await_run(id, awaited);
  return !id;
}

// What the server cannot remove, or what the fuzzer wants to see, is left to the fuzzer. Returns whether that is nothing.
static bool clean_up(void) {
  control->has_leftovers = setup.output_size || !empty_scratch();
  return !control->has_leftovers;
}

// Returns true in the process of a run.
static bool run_batch(void) {
  signal_set awaited = signal_bit(SIGCHLD) | signal_bit(ORPHANED), mask;
  sys(rt_sigprocmask, SIG_BLOCK, &awaited, &mask, sizeof mask);
  empty_scratch();
  bool in_child = false;
  for (bool goes_on = true; goes_on;) {
    in_child = run_one(awaited);
    if (in_child) break;
    bool has_more = finish_run();
    goes_on = clean_up() && has_more;
  }
  sys(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
  if (in_child) return true;
  if (control->snapshot_ids[SNAPSHOT_PROCESS] && !control->has_leftovers) write_input(); // the snapshot may yet ask the disk about it
  reply();
  return false;
}

// Returns true in the snapshot process. A process in between reports its death, whenever that comes.
static bool start_snapshot(int process) {
  for (int other = 0; other < PROCESSES; other++)
    if (other == process || !control->starting_ids[other]) snapshot_groups[other] = 0;
  while (sys(wait4, -1, NULL, WNOHANG) > 0) {}
  begin_run();
  empty_scratch();
  prepare_files();
  set_armed(0);
  snapshot_groups[process] = fork_group();
  if (snapshot_groups[process]) return false;
  i64 id = fork_child();
  if (!id) return true;
  sys(wait4, id, &control->seen.death, 0);
  control->snapshot_ids[process] = 0;
  control->starting_ids[process] = 0;
  reply();
  exit_process(0);
}

static void prepare_process(const struct header *program) {
  detect_processor();
  attach_modules(program);
  catch_crashes();
  if (setup.fixed_clock) fix_clock();
}

// A program that a forked run has executed goes on with that run. Its parent may be waiting for it, so nothing trips.
void join_run(const struct header *program) {
  set_armed(0);
  run = &control->runs[control->done % MAX_BATCH];
  prepare_process(program);
  read_stack_limit();
  apply_patches();
  reset_clock(run);
}

// Returns only in a process that is to run the program.
void serve(const struct header *program) {
  prepare_process(program);
  place_words();
  control->seen.serving = true;
  server_id = sys(getpid);
  handle_signal(ORPHANED, on_orphaned);
  sys(prctl, PR_SET_PDEATHSIG, ORPHANED);
  sys(prctl, PR_SET_CHILD_SUBREAPER, 1);
  reply();
  for (;;) {
    await_command(SERVER_PROCESS);
    read_stack_limit();
    u32 command = *(volatile u32 *)&control->command; // once it has replied, the next one may be there
    if (command == COMMAND_RUN && run_batch()) {
      close_kept_descriptor();
      return take_input();
    }
    int process = control->session.prefix ? PREFIX_PROCESS : SNAPSHOT_PROCESS;
    if (command == COMMAND_SNAPSHOT && start_snapshot(process)) {
      close_kept_descriptor();
      stop_following_exec();
      take_input_file();
      return start_snapshot_process(process);
    }
  }
}
