// The limits of a run that the real kernel does not enforce, and that are therefore looked at now and then.
#include "notices.h"
#include "process.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>

enum { MAX_STACK = 1 << 30 };

void read_stack_limit(void) {
  struct rlimit stack;
  sys(getrlimit, RLIMIT_STACK, &stack);
  stack_size = MIN(stack.rlim_cur, MAX_STACK);
}

char *path_in_proc(char *path, i64 process, const char *name) {
  char number[24];
  write_decimal(number, process);
  return append(append(append(append(path, "/proc/"), number), "/"), name);
}

// The file gives pages: all that are mapped, the resident ones, and those of them that files or other processes share.
static u64 private_size(i64 process) {
  char path[32] = {0}, text[128] = {0};
  path_in_proc(path, process, "statm");
  read_short_file(AT_FDCWD, path, text, sizeof text);
  u64 mapped, resident, shared;
  read_decimal(read_decimal(read_decimal(text, &mapped) + 1, &resident) + 1, &shared);
  return (resident - shared) * PAGE_SIZE;
}

static bool is_too_large(i64 process) {
  u64 limit = setup.launch.resident_limit;
  return limit && private_size(process) > limit;
}

// Linux has no limit on processes that binds root, so those of the whole machine are counted. The count has 16 bits.
// *tasks is 0 at the first look at a run.
bool outgrows_limits(i64 process, u64 *tasks) {
  struct sysinfo machine = {0};
  sys(sysinfo, &machine);
  if (!*tasks) *tasks = machine.procs;
  return (int16_t)(machine.procs - *tasks) > MAX_PROCESSES || is_too_large(process);
}

// The process also holds what earlier runs have touched, so it is for the fork server to say whether this one is too large.
void look_at_run(u64 pc) {
  enum { CYCLES_APART = 1 << 24 }; // some milliseconds, in which a run can touch some megabytes
  static u64 looked;
  note_sample(pc);
  if (!setup.launch.resident_limit || cycles() - looked < CYCLES_APART) return;
  looked = cycles();
  if (is_too_large(sys(getpid))) step_aside(REASON_LIMIT, 0);
}
