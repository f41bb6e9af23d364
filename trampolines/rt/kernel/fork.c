// A program that becomes a daemon: it forks, and the parent only exits. The run then goes on as the child.
//
// Whether a parent only exits is found by trying. The fork returns as in the parent, and if the next call that
// matters is an exit with status 0, the run is begun again, and that fork returns as in the child.
#include "process.h"
#include "thread.h"

#include <linux/sched.h>

enum { CHILD_ID = (1 << 22) - 1 }; // the parent only prints it

RESTORED u32 tried_fork;
u32 proven_forks;
static RESTORED u32 forks_passed;

// A child has one thread, and neither timers nor pending signals.
static i64 fork_with(const struct call *c, u64 child_id_word) {
  bool is_plain = live_threads == 1 && current == &first_thread && !has_armed_timer() && !any_signal_pending();
  if (!is_plain) step_aside(REASON_PROCESS, c->number);
  if (forks_passed == setup.launch.daemons + proven_forks) {
    tried_fork = c->number;
    return CHILD_ID;
  }
  forks_passed++;
  become_child();
  if (child_id_word) copy_out(child_id_word, &process_id, sizeof process_id);
  return 0;
}

i64 sys_fork(const struct call *c) {
  enum { AS_LIBC_FORKS = CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | SIGCHLD };
  if (c->number == SYS_fork) return fork_with(c, 0);
  if (c->number == SYS_clone && c->arg[0] == AS_LIBC_FORKS && !c->arg[1]) return fork_with(c, c->arg[3]);
  step_aside(REASON_PROCESS, c->number);
}

// These let a parent say that the child has started, and leave nothing that the child could notice.
static bool is_on_the_way_out(const struct call *c) {
  enum { STDOUT = 1, STDERR = 2 };
  switch (c->number) {
  case SYS_write:
  case SYS_writev:
  case SYS_ioctl:
  case SYS_fstat:
  case SYS_newfstatat: return (u32)c->arg[0] == STDOUT || (u32)c->arg[0] == STDERR;
  case SYS_brk:
  case SYS_close:
  case SYS_getpid:
  case SYS_getrandom:
  case SYS_rt_sigprocmask: return true;
  }
  return false;
}

void watch_parent(const struct call *c) {
  if (c->number == SYS_exit_group && !(u8)c->arg[0]) step_aside(REASON_DAEMON, tried_fork);
  if (!is_on_the_way_out(c)) step_aside(REASON_PROCESS, tried_fork);
}
