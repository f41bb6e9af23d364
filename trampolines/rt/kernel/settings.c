// The small settings of the process. What cannot change is asked of the real kernel only once.
#include "file.h"
#include "process.h"
#include "thread.h"

#include <asm/prctl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

static struct utsname system_name;
static struct sysinfo system_state; // a program may size its buffers by the free memory, so runs must see the same
static u32 parent_id, group_id;
static RESTORED bool is_dumpable;

// The real one. A change is undone after the run.
static struct affinity {
  cpu_set_t cores;
  i64 size; // of the kernel's sets, or an error if that is more
} affinity;

static void read_affinity(void) { affinity.size = sys(sched_getaffinity, 0, sizeof affinity.cores, &affinity.cores); }

void adopt_settings(void) {
  sys(uname, &system_name);
  sys(sysinfo, &system_state);
  is_dumpable = sys(prctl, PR_GET_DUMPABLE);
  parent_id = sys(getppid);
  group_id = sys(getpgrp);
  read_affinity();
}

i64 sys_uname(const struct call *c) { return copy_out(c->arg[0], &system_name, sizeof system_name); }
i64 sys_sysinfo(const struct call *c) { return copy_out(c->arg[0], &system_state, sizeof system_state); }

i64 sys_getppid(const struct call *c) {
  (void)c;
  return parent_id;
}

// The sandbox lets no process leave its group.
i64 sys_getpgid(const struct call *c) { return c->number == SYS_getpgrp || !(u32)c->arg[0] ? group_id : pass(c); }

// Threads share the one real thread, and so its cores.
i64 sys_sched_getaffinity(const struct call *c) {
  u32 room = c->arg[1];
  bool is_usual = !failed(affinity.size) && room >= affinity.size && room <= sizeof affinity.cores && room % sizeof(u64) == 0;
  if (is_usual && means_own_task(c->arg[0])) return copy_out(c->arg[2], &affinity.cores, affinity.size) ?: affinity.size;
  memory->expose(c->arg[2], room, PROT_WRITE);
  return pass(c);
}

static void undo_affinity(u64 cores, u64 unused) {
  (void)unused;
  sys(sched_setaffinity, 0, sizeof affinity.cores, cores);
  read_affinity();
}

i64 sys_sched_setaffinity(const struct call *c) {
  if (failed(affinity.size) || !means_own_task(c->arg[0])) step_aside(REASON_SYSCALL, c->number);
  on_undo(undo_affinity, (u64)copy(allocate_raw(sizeof affinity.cores), &affinity.cores, sizeof affinity.cores), 0);
  memory->expose(c->arg[2], (u32)c->arg[1], PROT_READ);
  i64 result = sys(sched_setaffinity, 0, c->arg[1], c->arg[2]);
  read_affinity();
  return result;
}

static i64 set_dumpable(u64 wanted) {
  if (wanted > 1) return -EINVAL;
  is_dumpable = wanted;
  return 0;
}

// What start-up changes for real is a part of the snapshot.
static i64 pass_only_at_start(const struct call *c) {
  if (!starting_up) step_aside(REASON_SYSCALL, c->number);
  return pass(c);
}

i64 sys_prctl(const struct call *c) {
  u64 value = c->arg[1];
  switch ((u32)c->arg[0]) {
  case PR_SET_NAME:
  case PR_GET_NAME: return name_thread(c);
  case PR_GET_TID_ADDRESS: return copy_out(value, &current->cleared_id, sizeof current->cleared_id);
  case PR_SET_PDEATHSIG: return value <= LAST_SIGNAL ? 0 : -EINVAL; // the parent outlives every run
  case PR_SET_DUMPABLE: return set_dumpable(value);
  case PR_GET_DUMPABLE:
    if (identity.changed) step_aside(REASON_SYSCALL, c->number); // then it depends on a setting of the machine
    return is_dumpable;
  case PR_CAPBSET_READ:
  case PR_CAPBSET_DROP:
  case PR_GET_KEEPCAPS:
  case PR_SET_KEEPCAPS:
  case PR_GET_SECUREBITS:
  case PR_SET_SECUREBITS:
  case PR_CAP_AMBIENT: return prctl_capabilities(c);
  case PR_GET_SECCOMP:
  case PR_GET_NO_NEW_PRIVS:
  case PR_SET_NO_NEW_PRIVS: // the sandbox has set it already
  case PR_SET_PTRACER:
  case PR_GET_TIMERSLACK:
  case PR_GET_THP_DISABLE:
  case PR_GET_SPECULATION_CTRL: return pass(c);
  case PR_SET_SECCOMP:
  case PR_SET_SYSCALL_USER_DISPATCH:
  case PR_SET_TSC: step_aside(REASON_SYSCALL, c->number); // these would bind the runtime too
  }
  return pass_only_at_start(c);
}

i64 sys_arch_prctl(const struct call *c) {
  u64 base = 0;
  switch ((u32)c->arg[0]) {
  case ARCH_SET_FS:
    if (c->arg[1] >= USER_END) return -EPERM;
    set_thread_block(c->arg[1]);
    return 0;
  case ARCH_GET_FS:
  case ARCH_GET_GS:
  case ARCH_GET_XCOMP_SUPP:
  case ARCH_GET_XCOMP_PERM: memory->expose(c->arg[1], sizeof base, PROT_WRITE); return pass(c);
  case ARCH_SET_GS: // each module with heap checks sets it, also one that is loaded late
    sys(arch_prctl, ARCH_GET_GS, &base);
    if (base == c->arg[1]) return 0;
  }
  return pass_only_at_start(c);
}

i64 sys_personality(const struct call *c) {
  const u32 only_asks = -1;
  i64 now = sys(personality, only_asks);
  return (u32)c->arg[0] == only_asks || (u32)c->arg[0] == now ? now : pass_only_at_start(c);
}

// The real kernel knows no thread but the first.
i64 ask_about_task(const struct call *c) {
  struct call real = *c;
  real.arg[0] = real_task(c->arg[0]);
  return forward(&real);
}

// The sandbox answers a program that looks for a debugger.
i64 sys_ptrace(const struct call *c) {
  if (c->arg[0] != PTRACE_TRACEME) step_aside(REASON_PROCESS, c->number);
  return pass(c);
}
