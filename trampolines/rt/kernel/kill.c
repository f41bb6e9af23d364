// The calls that send a signal, and those that wait for one.
#include "thread.h"

static i64 send_checked(struct thread *to, struct signal s) {
  if ((u32)s.number > LAST_SIGNAL) return -EINVAL;
  return !s.number || send_signal(to, &s) ? 0 : -EAGAIN;
}

// Any of its threads stands for the process.
static void expect_own_process(const struct call *c) {
  if (!find_thread(c->arg[0])) step_aside(REASON_PROCESS, c->number);
}

static i64 send_to_thread(const struct call *c, i32 process, i32 id, struct signal s) {
  if (process <= 0 || id <= 0) return -EINVAL;
  if ((u32)process != first_thread.id) step_aside(REASON_PROCESS, c->number);
  struct thread *to = find_thread(id);
  return to ? send_checked(to, s) : -ESRCH;
}

i64 sys_kill(const struct call *c) {
  expect_own_process(c);
  return send_checked(NULL, signal_from_self(c->arg[1], SI_USER));
}

i64 sys_tkill(const struct call *c) {
  if ((i32)c->arg[0] > 0 && !is_own_task(c->arg[0])) step_aside(REASON_PROCESS, c->number);
  return send_to_thread(c, first_thread.id, c->arg[0], signal_from_self(c->arg[1], SI_TKILL));
}

i64 sys_tgkill(const struct call *c) { return send_to_thread(c, c->arg[0], c->arg[1], signal_from_self(c->arg[2], SI_TKILL)); }

// A thread may pose as the kernel, or as kill, only to itself.
static i64 read_signal(struct signal *s, u32 id, u32 number, u64 addr) {
  if (copy_in(s, addr, sizeof *s)) return -EFAULT;
  s->number = number;
  if (s->code == SI_TIMER) step_aside(REASON_SYSCALL, SYS_rt_sigqueueinfo); // it would pass for a timer's own
  return (s->code >= 0 || s->code == SI_TKILL) && id != current->id ? -EPERM : 0;
}

i64 sys_rt_sigqueueinfo(const struct call *c) {
  struct signal s;
  expect_own_process(c);
  i64 error = read_signal(&s, c->arg[0], c->arg[1], c->arg[2]);
  return error ? error : send_checked(NULL, s);
}

i64 sys_rt_tgsigqueueinfo(const struct call *c) {
  struct signal s;
  i64 error = read_signal(&s, c->arg[1], c->arg[2], c->arg[3]);
  return error ? error : send_to_thread(c, c->arg[0], c->arg[1], s);
}

i64 sys_pause(const struct call *c) {
  (void)c;
  return wait_until(FOR_EVER);
}

i64 sys_rt_sigsuspend(const struct call *c) {
  if (c->arg[1] != sizeof(signal_set)) return -EINVAL;
  i64 error = c->arg[0] ? wait_with_mask(c->arg[0], c->arg[1]) : -EFAULT;
  return error ? error : wait_until(FOR_EVER);
}

i64 sys_rt_sigtimedwait(const struct call *c) {
  signal_set wanted;
  u64 span = FOR_EVER;
  if (c->arg[3] != sizeof wanted) return -EINVAL;
  if (copy_in(&wanted, c->arg[0], sizeof wanted)) return -EFAULT;
  i64 error = c->arg[2] ? read_nanos(c->arg[2], &span) : 0;
  if (error) return error;
  siginfo_t info;
  if (take_signal(wanted & ~UNBLOCKABLE, &info))
    return c->arg[1] && copy_out(c->arg[1], &info, sizeof info) ? -EFAULT : info.si_signo;
  i64 result = wait_up_to(span);
  return result ? result : -EAGAIN;
}
