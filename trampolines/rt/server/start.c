// The runtime's entry point, which a program's stub calls before any constructor runs, and again at its entry point.
#include "server.h"

static void map_shared_memory(i64 fd) {
  u64 size = 0;
  sys(pread64, fd, &size, sizeof size, offsetof(typeof(*control), setup.size));
  if (sys(mmap, SHARED_ADDR, size, PROT_RW, MAP_SHARED | MAP_FIXED_NOREPLACE, fd) != SHARED_ADDR)
    give_up("sieverw: cannot map the fuzzer's memory; check ulimit -v\n");
  sys(close, fd);
  copy(&setup, &control->setup, sizeof setup);
}

// This folder has a link from each thread, beside the two that every folder has.
static bool has_threads(void) {
  struct stat threads;
  return !failed(sys(stat, "/proc/self/task", &threads)) && threads.st_nlink > 3;
}

u64 start_runtime(const struct header *program, u64 *sp, u32 moment) {
  static bool loaded, served;
  // A fork would lose them. The fuzzer starts the program again, to be forked before its constructors.
  if (loaded && !served) control->constructors_made_threads = has_threads();
  if (moment == MOMENT_VERSION1) leave_version_1(program);
  if (!loaded) {
    loaded = true;
    stack_top = (u64)sp;
    sys(mprotect, __executable_start, page_up(__etext - __executable_start), PROT_READ | PROT_EXEC);
    map_shared_memory(moment == MOMENT_VERSION1 ? VERSION1_FD : SHARED_FD);
  }
  if (setup.fixed_clock && moment != MOMENT_EARLY) fix_random_bytes();
  // Forking after the constructors spares each run their work.
  if (!served && (moment != MOMENT_EARLY || setup.serve_early)) {
    served = true;
    serve(program);
  }
  return bias_of(program) + program->entry;
}
