// The kernel's parts, as they see each other.
#pragma once
#include "kernel.h"

#include <sys/uio.h>

// arena.c
// What a run does outside the arena is undone by these, the last first.
struct undo {
  void (*action)(u64 a, u64 b); // NULL if there is no longer anything to undo
  u64 a, b;
  struct undo *earlier;
};
struct undo *on_undo(void (*action)(u64 a, u64 b), u64 a, u64 b);
void on_every_undo(void (*action)(u64 a, u64 b), u64 a, u64 b); // from start-up, for what any run may change unseen

// The rows of the table of system calls.

typedef i64 syscall_fn(const struct call *);
// A handler that returns this has changed nothing, and is called again later; wait.h has the details.
#define NOT_YET (-(i64)MAX_ERRNO)

enum exactness {
  STEPS_ASIDE, // the run is left to the fork server; a call with no row does so too
  EXACT,       // answered as Linux would answer, or else the run steps aside
  FORWARDED,   // made for real, and undone if need be
  SIMPLIFIED,  // differs from Linux on purpose, as docs/runtime.md says
};

// What a call does to the files that its arguments name.
enum effect {
  LOOKS,   // it learns nothing from their bytes or size
  READS,
  MOVES,   // it moves an offset
  CHANGES,
};

// What an argument is. Others are plain numbers, or are left to the handler.
enum argument {
  NUMBER,
  FD,
  FOLDER, // a descriptor or AT_FDCWD, from which the next argument is looked up
  PATH,
  BUFFER, // the kernel writes as many bytes there as the next argument says
  FIRST_OUT,
};
#define OUT(type) (FIRST_OUT + sizeof(type)) // the kernel writes one of these there

struct syscall {
  syscall_fn *handler;
  u8 exactness, effect;
  u16 args[6];
  bool from_start;                       // it is handled during start-up too, where other calls are real
  bool (*only_looks)(const struct call *); // if the effect depends on the arguments
};
const struct syscall *row_of(u64 number); // table.c

// real.c
i64 pass(const struct call *c);
i64 pass_with_descriptor(const struct call *c, i64 real);
i64 reopen(i64 real, u32 flags);
bool name_of_real(i64 real, char name[MAX_PATH]); // false if it has no path
void close_real(u64 real, u64 unused);            // for on_undo

// Threads, signals and time. thread.h has their parts, and wait.h what a handler needs in order to wait.
void adopt_threads(void);
i64 carry_out(struct call *c); // calls its row's handler; c may come back as the call of another thread
bool is_own_task(u32 id);      // it is a thread of this process, or was one
u64 real_task(u64 id);         // the id by which the real kernel knows it
u64 thread_block(void);        // the base of fs
void set_thread_block(u64 block);
syscall_fn sys_clone_thread, sys_clone3_thread, sys_exit_thread, sys_futex, sys_sched_yield;
syscall_fn sys_gettid, sys_set_tid_address, sys_set_robust_list, sys_get_robust_list, sys_rseq, sys_membarrier, name_thread;
syscall_fn sys_rt_sigaction, sys_rt_sigprocmask, sys_rt_sigpending, sys_sigaltstack, sys_rt_sigreturn;
syscall_fn sys_kill, sys_tkill, sys_tgkill, sys_rt_sigqueueinfo, sys_rt_tgsigqueueinfo;
syscall_fn sys_pause, sys_rt_sigsuspend, sys_rt_sigtimedwait, sys_nanosleep, sys_clock_nanosleep;
syscall_fn sys_alarm, sys_getitimer, sys_setitimer;
syscall_fn sys_timer_create, sys_timer_gettime, sys_timer_settime, sys_timer_getoverrun, sys_timer_delete;
syscall_fn sys_clock_gettime, sys_clock_getres, sys_gettimeofday, sys_time, sys_times;

// process.c
extern u32 process_id;
syscall_fn sys_exit, sys_getpid, sys_getrandom;

// mappings.c
syscall_fn sys_brk, sys_mmap, sys_munmap, sys_mremap, sys_mprotect, sys_madvise, sys_msync, sys_munlock;
bool maps_no_file(const struct call *c);
