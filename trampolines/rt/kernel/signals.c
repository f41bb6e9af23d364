// What the program does with each signal, and which ones its threads block. The real handlers are the runtime's.
#include "thread.h"

enum {
  // Linux clears the flags of sigaction that it does not know. These are SA_RESTORER and SA_EXPOSE_TAGBITS.
  PRIVATE_FLAGS = 0x04000000 | 0x800,
  KNOWN_FLAGS = SA_NOCLDSTOP | SA_NOCLDWAIT | SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER | SA_RESETHAND,
  HARMLESS = 1 << (SIGCHLD - 1) | 1 << (SIGCONT - 1) | 1 << (SIGURG - 1) | 1 << (SIGWINCH - 1),
  STOPPING = 1 << (SIGSTOP - 1) | 1 << (SIGTSTP - 1) | 1 << (SIGTTIN - 1) | 1 << (SIGTTOU - 1),
};

// Few programs set many actions, and these variables are copied after every run, so each is allocated when it is set.
static RESTORED struct action *actions[LAST_SIGNAL + 1];
RESTORED signal_set caught_signals, ignored_signals = HARMLESS;
static u32 user_id;

struct action action_of(int number) { return actions[number] ? *actions[number] : (struct action){0}; }

static void set_action(int number, const struct action *action) {
  signal_set bit = signal_bit(number);
  if (!actions[number]) actions[number] = allocate(sizeof *action);
  *actions[number] = *action;
  caught_signals &= ~bit;
  ignored_signals &= ~bit;
  if (action->handler > (u64)SIG_IGN) caught_signals |= bit;
  else if (action->handler == (u64)SIG_IGN || HARMLESS & bit) ignored_signals |= bit;
}

void reset_handler(int number) {
  struct action action = action_of(number);
  action.handler = (u64)SIG_DFL;
  set_action(number, &action);
}

void adopt_actions(void) {
  for (int number = 1; number <= LAST_SIGNAL; number++) {
    struct action action = {0};
    sys(rt_sigaction, number, NULL, &action, sizeof(signal_set));
    if ((action.handler || action.flags) && !in_runtime(action.handler)) set_action(number, &action);
  }
  signal_set none = 0;
  sys(rt_sigprocmask, SIG_SETMASK, &none, &current->blocked, sizeof none);
  use_signal_stack();
  user_id = sys(getuid);
}

i64 sys_rt_sigaction(const struct call *c) {
  u32 number = c->arg[0];
  u64 new = c->arg[1], old = c->arg[2];
  struct action wanted;
  if (c->arg[3] != sizeof(signal_set)) return -EINVAL;
  if (new && copy_in(&wanted, new, sizeof wanted)) return -EFAULT;
  if (number < 1 || number > LAST_SIGNAL || (new && UNBLOCKABLE & signal_bit(number))) return -EINVAL;
  struct action before = action_of(number);
  if (new) {
    wanted.flags &= (u32)KNOWN_FLAGS | PRIVATE_FLAGS;
    wanted.mask &= ~UNBLOCKABLE;
    set_action(number, &wanted);
    discard_signals(ignored_signals & signal_bit(number), NULL);
  }
  return old ? copy_out(old, &before, sizeof before) : 0;
}

struct signal signal_from_self(int number, int code) {
  return (struct signal){.number = number, .code = code, .sender = first_thread.id, .user = user_id};
}

bool send_signal(struct thread *to, const struct signal *s) {
  signal_set bit = signal_bit(s->number);
  if (STOPPING & bit) step_aside(REASON_HANDLER, s->number);
  if (to && to->state == EXITED) return true;
  bool is_dropped = bit & ignored_signals & ~(to ? to : &first_thread)->blocked;
  return is_dropped || queue_signal(to, s);
}

void raise_signal(int number) {
  struct signal s = signal_from_self(number, SI_USER);
  send_signal(current, &s);
}

// Linux prefers the first thread.
signal_set process_signals_for(const struct thread *t) {
  bool first_may_take = t != &first_thread && first_thread.state != EXITED;
  return process_pending & ~t->blocked & (first_may_take ? first_thread.blocked : ~0UL);
}

signal_set due_signals(const struct thread *t) {
  return ((t->pending & ~t->blocked) | process_signals_for(t)) & ~ignored_signals;
}

static void set_mask(signal_set blocked) {
  current->blocked = blocked & ~UNBLOCKABLE;
  needs_scheduler |= any_signal_pending();
}

static i64 change_mask(u32 how, u64 addr) {
  signal_set given;
  if (copy_in(&given, addr, sizeof given)) return -EFAULT;
  switch (how) {
  case SIG_BLOCK: set_mask(current->blocked | given); return 0;
  case SIG_UNBLOCK: set_mask(current->blocked & ~given); return 0;
  case SIG_SETMASK: set_mask(given); return 0;
  }
  return -EINVAL;
}

i64 sys_rt_sigprocmask(const struct call *c) {
  if (c->arg[3] != sizeof(signal_set)) return -EINVAL;
  signal_set before = current->blocked;
  i64 error = c->arg[1] ? change_mask(c->arg[0], c->arg[1]) : 0;
  return error || !c->arg[2] ? error : copy_out(c->arg[2], &before, sizeof before);
}

i64 sys_rt_sigpending(const struct call *c) {
  signal_set waiting = pending_signals() & current->blocked;
  if (c->arg[1] > sizeof waiting) return -EINVAL;
  return c->arg[1] ? copy_out(c->arg[0], &waiting, c->arg[1]) : 0;
}

i64 wait_with_mask(u64 addr, u64 size) {
  signal_set given;
  if (!addr || current->has_temporary_mask) return 0;
  if (size != sizeof given) return -EINVAL;
  if (copy_in(&given, addr, sizeof given)) return -EFAULT;
  current->usual_mask = current->blocked;
  current->has_temporary_mask = true;
  needs_scheduler = true;
  set_mask(given);
  return 0;
}

void end_temporary_mask(void) {
  if (current->has_temporary_mask) current->blocked = current->usual_mask;
  current->has_temporary_mask = false;
}
