// The handlers of the calls that a program makes about its own process.
#pragma once
#include "identity.h"

// process.c
void note_process_id(void);
bool means_own_task(u32 id); // as an argument, where 0 means the caller
void become_child(void);
syscall_fn sys_execve;

// fork.c
extern u32 tried_fork; // the number of the call, while the run goes on as the parent
void watch_parent(const struct call *c); // before each of its calls
void conclude_parent(void);              // when all of its threads wait
syscall_fn sys_fork, sys_wait4;

// missed.c
void note_missed_path(const struct call *c); // it has failed with ENOENT

// limits.c
void adopt_limits(void);
u64 soft_limit(u32 resource);
syscall_fn sys_getrlimit, sys_setrlimit, sys_prlimit64, sys_mlock, sys_getpriority, sys_setpriority;

// settings.c
void adopt_settings(void);
syscall_fn sys_prctl, sys_arch_prctl, sys_personality, sys_uname, sys_sched_getaffinity, sys_sched_setaffinity;
syscall_fn sys_getppid, sys_getpgid, sys_ptrace, sys_sysinfo, ask_about_task;
