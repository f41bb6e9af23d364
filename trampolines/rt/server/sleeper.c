// Tells one long sleep, which is a hang, from a loop of them, which only waits. The judge does so in trace/sleeper.go.
#include "idle.h"

#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

enum { LOOKS = 20, PAUSE = NANOS_PER_MILLI };

// The call returns 0, as if its time had come.
static bool end_sleep(i64 thread) {
  if (sys(ptrace, PTRACE_SEIZE, thread)) return false;
  sys(ptrace, PTRACE_INTERRUPT, thread);
  sys(waitid, P_PID, thread, NULL, WSTOPPED | WEXITED | WNOWAIT | __WALL);
  sys(ptrace, PTRACE_POKEUSER, thread, offsetof(struct user_regs_struct, rax), 0);
  sys(ptrace, PTRACE_POKEUSER, thread, offsetof(struct user_regs_struct, orig_rax), -1);
  return !sys(ptrace, PTRACE_DETACH, thread);
}

// This is for a run whose time is up: it is killed afterwards.
bool sleeps_again(i64 process, const struct look *before) {
  if (before->posture != STUCK || !before->sleeper || !end_sleep(before->sleeper)) return false;
  for (u32 i = 0; i < LOOKS; i++) {
    struct timespec pause = timespec_of(PAUSE);
    sys(nanosleep, &pause, NULL);
    struct look now = look_at(process);
    if (now.posture != BUSY) return now.place == before->place;
  }
  return false;
}
