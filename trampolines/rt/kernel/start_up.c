// The calls that start-up may make for real, since what they change is a part of the snapshot.
// The program's descriptors and paths are this kernel's from the start, so none of these names or makes one.
#include "file.h"

static const u16 real_calls[] = {
    // Threads and scheduling
    SYS_arch_prctl,
    SYS_sched_setaffinity, SYS_sched_getparam, SYS_sched_setparam, SYS_sched_getscheduler, SYS_sched_setscheduler,
    SYS_sched_getattr, SYS_sched_setattr, SYS_sched_get_priority_min, SYS_sched_get_priority_max, SYS_sched_rr_get_interval,
    SYS_getcpu, SYS_setpriority, SYS_ioprio_get, SYS_ioprio_set,
    // The process
    SYS_prctl, SYS_personality, SYS_ptrace, SYS_prlimit64, SYS_setrlimit, SYS_umask, SYS_setpgid, SYS_setsid, SYS_getsid,
    SYS_wait4, SYS_syslog,
    // Users
    SYS_getresuid, SYS_getresgid, SYS_getgroups, SYS_capget, SYS_capset, SYS_setuid, SYS_setgid, SYS_setreuid, SYS_setregid,
    SYS_setresuid, SYS_setresgid, SYS_setfsuid, SYS_setfsgid, SYS_setgroups,
    // Memory
    SYS_mincore, SYS_mlock, SYS_mlock2, SYS_munlock, SYS_mlockall, SYS_munlockall, SYS_mbind, SYS_get_mempolicy,
    SYS_set_mempolicy,
};

bool is_real_at_start(u64 number) {
  for (u64 i = 0; i < LENGTH(real_calls); i++)
    if (real_calls[i] == number) return true;
  return false;
}
