// The calls that start-up may make for real, since what they change is a part of the snapshot.
// The program's descriptors and paths are this kernel's from the start, so none of these names or makes one.
#include "file.h"

static const u16 real_calls[] = {
    // Scheduling
    SYS_sched_setparam, SYS_sched_setscheduler, SYS_sched_getattr, SYS_sched_setattr, SYS_sched_rr_get_interval, SYS_ioprio_set,
    // The process
    SYS_syslog,
    // Memory
    SYS_mincore, SYS_munlock, SYS_mbind, SYS_get_mempolicy, SYS_set_mempolicy,
};

bool is_real_at_start(u64 number) {
  for (u64 i = 0; i < LENGTH(real_calls); i++)
    if (real_calls[i] == number) return true;
  return false;
}
