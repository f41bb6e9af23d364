// The stack that a thread has set aside for its handlers.
#include "thread.h"

enum { MIN_STACK_SIZE = 2048 };

bool lies_on_signal_stack(u64 sp) { return sp - (u64)current->signal_stack.ss_sp - 1 < current->signal_stack.ss_size; }

bool runs_on_signal_stack(u64 sp) { return !(current->signal_stack.ss_flags & STACK_AUTODISARM) && lies_on_signal_stack(sp); }

i64 change_signal_stack(stack_t given, u64 sp) {
  if (runs_on_signal_stack(sp)) return -EPERM;
  u32 mode = given.ss_flags & ~STACK_AUTODISARM;
  if (mode != 0 && mode != SS_ONSTACK && mode != SS_DISABLE) return -EINVAL;
  if (mode == SS_DISABLE) given = (stack_t){.ss_flags = given.ss_flags};
  else if (given.ss_size < MIN_STACK_SIZE) return -ENOMEM;
  current->signal_stack = given;
  return 0;
}

i64 sys_sigaltstack(const struct call *c) {
  stack_t given, before;
  zero(&before, sizeof before); // its padding is copied too
  before.ss_sp = current->signal_stack.ss_sp;
  before.ss_size = current->signal_stack.ss_size;
  before.ss_flags = current->signal_stack.ss_flags & STACK_AUTODISARM;
  if (!before.ss_size) before.ss_flags |= SS_DISABLE;
  if (runs_on_signal_stack(c->sp)) before.ss_flags |= SS_ONSTACK;
  if (c->arg[0] && copy_in(&given, c->arg[0], sizeof given)) return -EFAULT;
  i64 error = c->arg[0] ? change_signal_stack(given, c->sp) : 0;
  return error || !c->arg[1] ? error : copy_out(c->arg[1], &before, sizeof before);
}
