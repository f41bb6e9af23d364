// Calls about the process itself.
#include "parts.h"

#include <linux/sched.h>
#include <sys/random.h>
#include <sys/resource.h>

u32 process_id;
static RESTORED u64 random_state;
static RESTORED bool changed_umask;

void note_process_id(void) { process_id = sys(getpid); }

i64 sys_getpid(const struct call *c) {
  (void)c;
  return process_id;
}

i64 sys_nothing(const struct call *c) {
  (void)c;
  return 0;
}

i64 sys_exit(const struct call *c) { end_run(STATUS_EXITED, (u8)c->arg[0]); }

i64 sys_fork(const struct call *c) { step_aside(REASON_PROCESS, c->number); }

i64 sys_clone(const struct call *c) { step_aside(c->arg[0] & CLONE_THREAD ? REASON_THREAD : REASON_PROCESS, c->number); }

i64 sys_clone3(const struct call *c) {
  u64 flags = 0;
  copy_in(&flags, c->arg[0], sizeof flags); // the fork server gives any error
  step_aside(flags & CLONE_THREAD ? REASON_THREAD : REASON_PROCESS, c->number);
}

// Every run draws the same numbers, so that hash seeds do not pass for new coverage.
i64 sys_getrandom(const struct call *c) {
  enum { MAX_SIZE = 1 << 20 };
  u64 to = c->arg[0], size = c->arg[1];
  u32 flags = c->arg[2], both = GRND_RANDOM | GRND_INSECURE;
  if (flags & ~(GRND_NONBLOCK | both) || (flags & both) == both) return -EINVAL;
  if (size > MAX_SIZE) step_aside(REASON_LIMIT, c->number);
  if (!is_user_range(to, size)) return -EFAULT;
  for (u64 done = 0; done < size;) {
    u8 bytes[64];
    u64 wanted = MIN(size - done, sizeof bytes);
    for (u64 i = 0; i < wanted; i++) bytes[i] = mix(mix(++random_state)) >> 24;
    u64 copied = copy_some_out(to + done, bytes, wanted);
    done += copied;
    if (copied < wanted) return done ? (i64)done : -EFAULT;
  }
  return size;
}

static void undo_umask(u64 mask, u64 unused) {
  (void)unused;
  sys(umask, mask);
}

i64 sys_umask(const struct call *c) {
  if (changed_umask) return pass(c);
  struct undo *undo = on_undo(undo_umask, 0, 0);
  changed_umask = true;
  undo->a = pass(c);
  return undo->a;
}

i64 sys_prlimit64(const struct call *c) {
  if (c->arg[2]) step_aside(REASON_SYSCALL, c->number); // it sets a limit
  memory->expose(c->arg[3], sizeof(struct rlimit), PROT_WRITE);
  return pass(c);
}

i64 sys_sched_getaffinity(const struct call *c) {
  memory->expose(c->arg[2], (u32)c->arg[1], PROT_WRITE);
  return pass(c);
}
