// The runtime's entry point, which a program's stub calls before any constructor runs, and again at its entry point.
#include "follow.h"
#include "server.h"

static void map_shared_memory(i64 fd) {
  u64 size = 0;
  sys(pread64, fd, &size, sizeof size, offsetof(typeof(*control), setup.size));
  if (sys(mmap, SHARED_ADDR, size, PROT_RW, MAP_SHARED | MAP_FIXED_NOREPLACE, fd) != SHARED_ADDR)
    give_up("sieverw: cannot map the fuzzer's memory; check ulimit -v\n");
  copy(&setup, &control->setup, sizeof setup);
}

// This folder has a link from each thread, beside the two that every folder has.
static bool has_threads(void) {
  struct stat threads;
  return !failed(sys(stat, "/proc/self/task", &threads)) && threads.st_nlink > 3;
}

// What this image of the program is to the campaign.
static enum role {
  UNKNOWN,
  SERVER,   // it is to become the fork server
  PRELUDE,  // it comes before the server, and will execute itself or a guest
  IN_A_RUN, // a forked run has executed it
  STRANGER, // it has been invited by way of a shell, but is no guest, and runs as by hand
  SETTLED,  // it has taken up its role
} role;

static void load(const struct header *program, u64 *sp, i64 shared_fd) {
  stack_top = (u64)sp;
  sys(mprotect, __executable_start, page_up(__etext - __executable_start), PROT_READ | PROT_EXEC);
  map_shared_memory(shared_fd);
  bool was_executed = control->seen.keeper; // by an earlier image, and not by the fuzzer
  if (!find_own_files(program) && was_executed) {
    sys(close, shared_fd);
    sys(munmap, SHARED_ADDR, setup.size);
    role = STRANGER;
    return restore_displaced_descriptor();
  }
  follow_exec(program, shared_fd);
  follow_dlopen(program);
  if (was_executed) restore_displaced_descriptor();
  if (control->seen.serving) role = IN_A_RUN;
  else role = control->seen.execs < setup.launch.execs ? PRELUDE : SERVER;
}

u64 start_runtime(const struct header *program, u64 *sp, u32 moment) {
  // A fork would lose them. The fuzzer starts the program again, to be forked before its constructors.
  if (role == SERVER) control->constructors_made_threads = has_threads();
  if (moment == MOMENT_VERSION1) leave_version_1(program);
  if (role == UNKNOWN) load(program, sp, moment == MOMENT_VERSION1 ? VERSION1_FD : SHARED_FD);
  if (role != STRANGER && setup.fixed_clock && moment != MOMENT_EARLY) fix_random_bytes();
  if (role == IN_A_RUN) {
    role = SETTLED;
    join_run(program);
  }
  // Forking after the constructors spares each run their work.
  if (role == SERVER && (moment != MOMENT_EARLY || setup.serve_early)) {
    role = SETTLED;
    serve(program);
  }
  return bias_of(program) + program->entry;
}
