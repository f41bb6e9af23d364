// The program's signal state, kept as plain data. The real handlers are the runtime's.
// When one of the program's own handlers would run, the input is left to the fork server.
#include "wait.h"

enum {
  LAST_SIGNAL = 64,
  MIN_STACK_SIZE = 2048,
  STACK_AUTODISARM = 1U << 31,
  // Linux clears the flags of sigaction that it does not know. These are SA_RESTORER and SA_EXPOSE_TAGBITS.
  PRIVATE_FLAGS = 0x04000000 | 0x800,
  KNOWN_FLAGS = SA_NOCLDSTOP | SA_NOCLDWAIT | SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER | SA_RESETHAND,
};

#define BIT(number) (1UL << ((number)-1))
static const signal_set unblockable = BIT(SIGKILL) | BIT(SIGSTOP);
static const signal_set harmless = BIT(SIGCHLD) | BIT(SIGCONT) | BIT(SIGURG) | BIT(SIGWINCH);
static const signal_set stopping = BIT(SIGSTOP) | BIT(SIGTSTP) | BIT(SIGTTIN) | BIT(SIGTTOU);

// Few programs set many actions, and the arena is copied after every run, so each is allocated when it is set.
static RESTORED struct action *actions[LAST_SIGNAL + 1];
static RESTORED signal_set blocked, pending;
static RESTORED stack_t own_stack;

static u64 handler_of(int number) { return actions[number] ? actions[number]->handler : (u64)SIG_DFL; }

static bool is_ignored(int number) {
  return handler_of(number) == (u64)SIG_IGN || (handler_of(number) == (u64)SIG_DFL && harmless & BIT(number));
}

static void set_action(int number, const struct action *action) {
  if (!actions[number]) actions[number] = allocate(sizeof *action);
  *actions[number] = *action;
  if (is_ignored(number)) pending &= ~BIT(number);
}

void adopt_signals(void) {
  for (int number = 1; number <= LAST_SIGNAL; number++) {
    struct action action = {0};
    sys(rt_sigaction, number, NULL, &action, sizeof(signal_set));
    if ((action.handler || action.flags) && !in_runtime(action.handler)) set_action(number, &action);
  }
  signal_set none = 0;
  sys(rt_sigprocmask, SIG_SETMASK, &none, &blocked, sizeof none);
  use_signal_stack();
}

// A fault kills even if its signal is blocked or ignored.
_Noreturn void deliver(int number, u64 pc, u64 sp) {
  note_crash_places(pc, sp);
  if (handler_of(number) <= (u64)SIG_IGN || blocked & BIT(number)) end_run(STATUS_CRASHED, number);
  run->handled = number;
  step_aside(REASON_HANDLER, number);
}

// musl blocks every signal while it raises one, and so do some versions of glibc.
static void deliver_pending(const struct call *c) {
  signal_set due = 0;
  for (signal_set rest = pending & ~blocked; rest; rest &= rest - 1) {
    int number = __builtin_ctzl(rest) + 1;
    if (!is_ignored(number)) due |= BIT(number);
  }
  pending &= blocked;
  if (!due) return;
  if (due & (due - 1)) step_aside(REASON_SYSCALL, c->number); // their order depends on how each was sent
  deliver(__builtin_ctzl(due) + 1, c->resume, c->sp);
}

static i64 send_signal(const struct call *c, u32 number) {
  if (number > LAST_SIGNAL) return -EINVAL;
  if (!number) return 0;
  if (stopping & BIT(number)) step_aside(REASON_SYSCALL, c->number);
  pending |= BIT(number);
  deliver_pending(c);
  return 0;
}

i64 sys_kill(const struct call *c) {
  if ((u32)c->arg[0] != process_id) step_aside(REASON_PROCESS, c->number);
  return send_signal(c, c->arg[1]);
}

i64 sys_tgkill(const struct call *c) {
  if ((u32)c->arg[0] != process_id || (u32)c->arg[1] != process_id) step_aside(REASON_PROCESS, c->number);
  return send_signal(c, c->arg[2]);
}

i64 sys_rt_sigaction(const struct call *c) {
  u32 number = c->arg[0];
  u64 new = c->arg[1], old = c->arg[2];
  struct action wanted, before = {0};
  if (c->arg[3] != sizeof(signal_set)) return -EINVAL;
  if (new && copy_in(&wanted, new, sizeof wanted)) return -EFAULT;
  if (number < 1 || number > LAST_SIGNAL || (new && unblockable & BIT(number))) return -EINVAL;
  if (actions[number]) before = *actions[number];
  if (new) {
    wanted.flags &= (u32)KNOWN_FLAGS | PRIVATE_FLAGS;
    wanted.mask &= ~unblockable;
    set_action(number, &wanted);
  }
  return old ? copy_out(old, &before, sizeof before) : 0;
}

static i64 change_mask(u32 how, u64 addr) {
  signal_set given;
  if (copy_in(&given, addr, sizeof given)) return -EFAULT;
  given &= ~unblockable;
  switch (how) {
  case SIG_BLOCK: blocked |= given; return 0;
  case SIG_UNBLOCK: blocked &= ~given; return 0;
  case SIG_SETMASK: blocked = given; return 0;
  }
  return -EINVAL;
}

i64 sys_rt_sigprocmask(const struct call *c) {
  if (c->arg[3] != sizeof(signal_set)) return -EINVAL;
  signal_set before = blocked;
  i64 result = c->arg[1] ? change_mask(c->arg[0], c->arg[1]) : 0;
  if (!result && c->arg[2]) result = copy_out(c->arg[2], &before, sizeof before);
  deliver_pending(c);
  return result;
}

i64 sys_rt_sigpending(const struct call *c) {
  if (c->arg[1] > sizeof pending) return -EINVAL;
  return c->arg[1] ? copy_out(c->arg[0], &pending, c->arg[1]) : 0;
}

static bool is_on_own_stack(u64 sp) {
  return !(own_stack.ss_flags & STACK_AUTODISARM) && sp - (u64)own_stack.ss_sp - 1 < own_stack.ss_size;
}

static i64 change_stack(u64 addr, u64 sp) {
  stack_t given;
  if (copy_in(&given, addr, sizeof given)) return -EFAULT;
  if (is_on_own_stack(sp)) return -EPERM;
  u32 mode = given.ss_flags & ~STACK_AUTODISARM;
  if (mode != 0 && mode != SS_ONSTACK && mode != SS_DISABLE) return -EINVAL;
  if (mode == SS_DISABLE) given = (stack_t){.ss_flags = given.ss_flags};
  else if (given.ss_size < MIN_STACK_SIZE) return -ENOMEM;
  own_stack = given;
  return 0;
}

i64 sys_sigaltstack(const struct call *c) {
  stack_t before;
  zero(&before, sizeof before); // its padding is copied too
  before.ss_sp = own_stack.ss_sp;
  before.ss_size = own_stack.ss_size;
  before.ss_flags = own_stack.ss_flags & STACK_AUTODISARM;
  if (!own_stack.ss_size) before.ss_flags |= SS_DISABLE;
  if (is_on_own_stack(c->sp)) before.ss_flags |= SS_ONSTACK;
  i64 result = c->arg[0] ? change_stack(c->arg[0], c->sp) : 0;
  return !result && c->arg[1] ? copy_out(c->arg[1], &before, sizeof before) : result;
}

i64 wait_with_mask(u64 addr, u64 size) {
  signal_set given;
  if (!addr) return 0;
  if (size != sizeof given) return -EINVAL;
  if (copy_in(&given, addr, sizeof given)) return -EFAULT;
  if (pending & ~given) step_aside(REASON_HANDLER, __builtin_ctzl(pending & ~given) + 1);
  return 0;
}

void raise_signal(int number) {
  if (!is_ignored(number)) step_aside(REASON_HANDLER, number);
}

signal_set pending_signals(void) { return pending; }

bool take_signal(signal_set wanted, siginfo_t *info) {
  (void)info;
  if (pending & wanted) step_aside(REASON_HANDLER, __builtin_ctzl(pending & wanted) + 1);
  return false;
}
