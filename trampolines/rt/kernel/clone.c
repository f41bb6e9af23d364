// The start and the end of a thread.
#include "futex.h"
#include "process.h"

#include <linux/sched.h>
#include <sys/prctl.h>

enum {
  SHARES_ALL = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD,
  MAY_ADD = CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID,
};

void adopt_threads(void) {
  u64 size;
  first_thread.id = process_id;
  first_thread.signal_stack.ss_flags = SS_DISABLE;
  sys(prctl, PR_GET_TID_ADDRESS, &first_thread.cleared_id);
  sys(prctl, PR_GET_NAME, first_thread.name);
  sys(get_robust_list, 0, &first_thread.robust_list, &size);
  examine_processor();
  adopt_clocks();
  adopt_actions();
}

// The new thread has its first turn when this one waits.
static i64 start_thread(const struct call *c, const struct clone_args *a) {
  if ((a->flags & ~MAY_ADD) != SHARES_ALL) step_aside(REASON_THREAD, c->number);
  if (a->flags & CLONE_SETTLS && a->tls >= USER_END) return -EPERM;
  struct thread *t = new_thread();
  if (!t) return -EAGAIN;
  if (!keep_vectors(t)) step_aside(REASON_LIMIT, c->number);
  t->state = RETURNING;
  t->call = *c;
  t->call.number = 0;
  if (a->stack) t->call.sp = a->stack + a->stack_size;
  t->block = a->flags & CLONE_SETTLS ? a->tls : thread_block();
  t->blocked = current->blocked;
  t->signal_stack.ss_flags = SS_DISABLE;
  copy(t->name, current->name, sizeof t->name);
  if (a->flags & CLONE_CHILD_CLEARTID) t->cleared_id = a->child_tid;
  if (a->flags & CLONE_CHILD_SETTID) copy_out(a->child_tid, &t->id, sizeof t->id);
  if (a->flags & CLONE_PARENT_SETTID) copy_out(a->parent_tid, &t->id, sizeof t->id);
  return t->id;
}

i64 sys_clone_thread(const struct call *c) {
  if (!(c->arg[0] & CLONE_THREAD)) return sys_fork(c);
  struct clone_args a = {
      .flags = (u32)c->arg[0] & ~(CSIGNAL | CLONE_DETACHED),
      .stack = c->arg[1],
      .parent_tid = c->arg[2],
      .child_tid = c->arg[3],
      .tls = c->arg[4],
  };
  return start_thread(c, &a);
}

i64 sys_clone3_thread(const struct call *c) {
  struct clone_args a = {0};
  if (c->arg[1] < CLONE_ARGS_SIZE_VER0) return -EINVAL;
  if (copy_in(&a, c->arg[0], MIN(c->arg[1], sizeof a))) return -EFAULT;
  if (!(a.flags & CLONE_THREAD)) return sys_fork(c);
  if (c->arg[1] > sizeof a || a.set_tid || a.set_tid_size) step_aside(REASON_THREAD, c->number);
  if (a.exit_signal || !a.stack != !a.stack_size || !is_user_range(a.stack, a.stack_size)) return -EINVAL;
  return start_thread(c, &a);
}

// The last one to exit gives the process its status.
i64 sys_exit_thread(const struct call *c) {
  if (live_threads == 1) return sys_exit(c);
  release_futex_locks();
  if (current->cleared_id && !copy_out(current->cleared_id, &(u32){0}, sizeof(u32)))
    wake_futex(futex_key(current->cleared_id, true), FUTEX_BITSET_MATCH_ANY, 1);
  discard_signals(~0UL, current);
  current->state = EXITED;
  live_threads--;
  needs_scheduler = true;
  return 0;
}
