// Tells one long sleep, which is a hang, from a loop of them, which only waits. The judge does so in trace/sleeper.go.
#include "idle.h"

#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

enum { LOOKS = 200, PAUSE = NANOS_PER_MILLI }; // for one turn of the loop, on a busy machine

// The call returns 0, as if its time had come.
static bool end_sleep(i64 thread) {
  if (sys(ptrace, PTRACE_SEIZE, thread)) return false;
  sys(ptrace, PTRACE_INTERRUPT, thread);
  sys(waitid, P_PID, thread, NULL, WSTOPPED | WEXITED | WNOWAIT | __WALL);
  sys(ptrace, PTRACE_POKEUSER, thread, offsetof(struct user_regs_struct, rax), 0);
  sys(ptrace, PTRACE_POKEUSER, thread, offsetof(struct user_regs_struct, orig_rax), -1);
  return !sys(ptrace, PTRACE_DETACH, thread);
}

static bool comes_to_wait(i64 process, u64 place_of_sleep) {
  for (u32 i = 0; i < LOOKS; i++) {
    struct timespec pause = timespec_of(PAUSE);
    sys(nanosleep, &pause, NULL);
    struct look now = look_at(process);
    if (now.posture != BUSY) return now.posture == SETTLED || now.posture == TICKING || now.place == place_of_sleep;
  }
  return false;
}

// No real run gets past the sleep in its time, so a crash or a target that lies there does not count.
bool waits_after_sleep(i64 process, const struct look *asleep) {
  static u8 target_counters[MAX_TARGETS];
  struct run before;
  copy(&before, run, sizeof before);
  copy(target_counters, SHARED(setup.counters), sizeof target_counters);
  i64 group = sys(getpgid, process);
  bool waits = end_sleep(asleep->sleeper) && comes_to_wait(process, asleep->place);
  if (group > 0) kill_group(group);
  copy(run, &before, sizeof before);
  copy(SHARED(setup.counters), target_counters, sizeof target_counters);
  return waits;
}
