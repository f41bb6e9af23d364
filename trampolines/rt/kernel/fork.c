// A program that becomes a daemon: it forks, and the parent only exits. The run then goes on as the child.
//
// Whether a parent only exits is found by trying. The fork returns as in the parent, and if the next call that
// matters is an exit with status 0, the run is begun again, and that fork returns as in the child.
//
// The same goes for a server that leaves the peer to a child, and then only waits.
#include "network.h"
#include "process.h"
#include "thread.h"

#include <linux/sched.h>
#include <sys/wait.h>

enum { CHILD_ID = (1 << 22) - 1 }; // the parent only prints it

RESTORED u32 tried_fork;
u32 proven_forks;
static RESTORED u32 forks_passed;
static RESTORED bool may_serve_by_child, has_reaped;

// A parent that lives on has its own descriptors, so the child sees no pipe end by closing one.
static void keep_parents_pipes(void) {
  for (u32 fd = 0; fd < descriptor_room(); fd++) {
    struct file *f = file_of(fd);
    if (f && (f->ops == &pair_ops || type_of(f) == S_IFIFO)) f->references++;
  }
}

// A child has one thread, and neither timers nor pending signals.
static i64 fork_with(const struct call *c, u64 child_id_word) {
  bool is_plain = live_threads == 1 && current == &first_thread && !has_armed_timer() && !any_signal_pending();
  if (!is_plain) step_aside(REASON_PROCESS, c->number);
  if (forks_passed == setup.launch.daemons + proven_forks) {
    tried_fork = c->number;
    may_serve_by_child = peer_has_stream() && !has_peer_left();
    return CHILD_ID;
  }
  forks_passed++;
  if (peer_has_stream()) keep_parents_pipes();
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

// Such a parent may do anything but talk to the peer, or to its child.
static bool talks(const struct call *c) {
  static const u16 transfers[] = {
      SYS_read, SYS_readv, SYS_recvfrom, SYS_recvmsg, SYS_write, SYS_writev, SYS_sendto, SYS_sendmsg, SYS_sendfile, SYS_shutdown,
  };
  struct file *f = file_of(c->arg[0]);
  for (u64 i = 0; f && i < LENGTH(transfers); i++)
    if (c->number == transfers[i]) return is_peers_socket(f) || f->ops == &pair_ops || type_of(f) == S_IFIFO;
  return false;
}

void watch_parent(const struct call *c) {
  if (c->number == SYS_exit_group && !(u8)c->arg[0]) step_aside(REASON_DAEMON, tried_fork);
  if (may_serve_by_child ? talks(c) : !is_on_the_way_out(c)) step_aside(REASON_PROCESS, tried_fork);
}

// The peer is the child's if the parent has not let it in, or has closed its own end.
void conclude_parent(void) { step_aside(peer_is_talking() ? REASON_PROCESS : REASON_DAEMON, tried_fork); }

// The child of a parent that is being watched has ended well, or is a worker that never will.
i64 sys_wait4(const struct call *c) {
  if (!tried_fork || has_reaped) return pass(c);
  if (c->arg[2] & WNOHANG) return 0;
  if (!peer_was_let_in()) conclude_parent();
  has_reaped = true;
  return c->arg[1] && copy_out(c->arg[1], &(int){0}, sizeof(int)) ? -EFAULT : CHILD_ID;
}
