// The system calls. docs/runtime.md says how to add one.
#include "file.h"

#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/utsname.h>

#define FROM_START .from_start = true
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

static const struct syscall table[] = {
    // Open files
    [SYS_read] = {sys_read, EXACT, MOVES, {FD}},
    [SYS_pread64] = {sys_pread64, EXACT, READS, {FD}},
    [SYS_readv] = {sys_readv, EXACT, MOVES, {FD}},
    [SYS_preadv] = {sys_preadv, EXACT, READS, {FD}},
    [SYS_write] = {sys_write, EXACT, CHANGES, {FD}},
    [SYS_pwrite64] = {sys_pwrite64, EXACT, CHANGES, {FD}},
    [SYS_writev] = {sys_writev, EXACT, CHANGES, {FD}},
    [SYS_pwritev] = {sys_pwritev, EXACT, CHANGES, {FD}},
    [SYS_lseek] = {sys_lseek, EXACT, MOVES, {FD}},
    [SYS_ioctl] = {sys_ioctl, EXACT, READS, {FD}, .only_looks = ioctl_only_looks},
    [SYS_poll] = {sys_poll, EXACT},
    [SYS_fstat] = {sys_fstat, EXACT, READS, {FD}},
    [SYS_getdents64] = {forward, FORWARDED, MOVES, {FD, BUFFER}},
    [SYS_fstatfs] = {forward, FORWARDED, LOOKS, {FD, OUT(struct statfs)}},
    [SYS_fadvise64] = {forward, FORWARDED, LOOKS, {FD}},
    [SYS_fsync] = {forward, FORWARDED, LOOKS, {FD}},
    [SYS_fdatasync] = {forward, FORWARDED, LOOKS, {FD}},
    [SYS_ftruncate] = {forward, FORWARDED, CHANGES, {FD}},
    [SYS_fallocate] = {forward, FORWARDED, CHANGES, {FD}},
    [SYS_fchmod] = {forward, FORWARDED, CHANGES, {FD}},
    [SYS_fchown] = {forward, FORWARDED, CHANGES, {FD}},
    [SYS_flock] = {NULL, STEPS_ASIDE, LOOKS, {FD}},
    [SYS_preadv2] = {NULL, STEPS_ASIDE, READS, {FD}},
    [SYS_sendfile] = {NULL, STEPS_ASIDE, MOVES, {FD, FD}},
    [SYS_splice] = {NULL, STEPS_ASIDE, MOVES, {FD}},
    [SYS_copy_file_range] = {NULL, STEPS_ASIDE, MOVES, {FD}},

    // Descriptors
    [SYS_close] = {sys_close, EXACT, READS, {FD}},
    [SYS_close_range] = {sys_close_range, EXACT, READS, {FD}},
    [SYS_dup] = {sys_dup, EXACT, READS, {FD}},
    [SYS_dup2] = {sys_dup2, EXACT, READS, {FD, FD}},
    [SYS_dup3] = {sys_dup3, EXACT, READS, {FD, FD}},
    [SYS_fcntl] = {sys_fcntl, EXACT, READS, {FD}, .only_looks = fcntl_only_looks},
    [SYS_socket] = {sys_socket, FORWARDED},

    // Paths
    [SYS_open] = {sys_open, EXACT, READS, {PATH}},
    [SYS_openat] = {sys_openat, EXACT, READS, {FOLDER, PATH}},
    [SYS_creat] = {sys_creat, EXACT, CHANGES, {PATH}},
    [SYS_stat] = {sys_stat, EXACT, READS, {PATH}},
    [SYS_lstat] = {sys_lstat, EXACT, READS, {PATH}},
    [SYS_newfstatat] = {sys_newfstatat, EXACT, READS, {FOLDER, PATH}},
    [SYS_statx] = {sys_statx, EXACT, READS, {FOLDER, PATH}},
    [SYS_chdir] = {sys_chdir, FORWARDED, READS, {PATH}},
    [SYS_fchdir] = {sys_chdir, FORWARDED, LOOKS, {FD}},
    [SYS_getcwd] = {forward, FORWARDED, LOOKS, {BUFFER}},
    [SYS_statfs] = {forward, FORWARDED, LOOKS, {PATH, OUT(struct statfs)}},
    [SYS_access] = {forward, FORWARDED, LOOKS, {PATH}},
    [SYS_faccessat] = {forward, FORWARDED, LOOKS, {FOLDER, PATH}},
    [SYS_faccessat2] = {forward, FORWARDED, LOOKS, {FOLDER, PATH}},
    [SYS_readlink] = {forward, FORWARDED, LOOKS, {PATH, BUFFER}},
    [SYS_readlinkat] = {forward, FORWARDED, LOOKS, {FOLDER, PATH, BUFFER}},
    [SYS_getxattr] = {forward, FORWARDED, LOOKS, {PATH, NUMBER, BUFFER}},
    [SYS_lgetxattr] = {forward, FORWARDED, LOOKS, {PATH, NUMBER, BUFFER}},
    [SYS_mkdir] = {forward, FORWARDED, CHANGES, {PATH}},
    [SYS_mkdirat] = {forward, FORWARDED, CHANGES, {FOLDER, PATH}},
    [SYS_rmdir] = {forward, FORWARDED, CHANGES, {PATH}},
    [SYS_unlink] = {forward, FORWARDED, CHANGES, {PATH}},
    [SYS_unlinkat] = {forward, FORWARDED, CHANGES, {FOLDER, PATH}},
    [SYS_chmod] = {forward, FORWARDED, CHANGES, {PATH}},
    [SYS_fchmodat] = {forward, FORWARDED, CHANGES, {FOLDER, PATH}},
    [SYS_truncate] = {forward, FORWARDED, CHANGES, {PATH}},
    [SYS_utimensat] = {forward, FORWARDED, CHANGES, {FOLDER, PATH}},
    [SYS_rename] = {forward, FORWARDED, CHANGES, {PATH, PATH}},
    [SYS_renameat] = {forward, FORWARDED, CHANGES, {FOLDER, PATH, FOLDER, PATH}},
    [SYS_renameat2] = {forward, FORWARDED, CHANGES, {FOLDER, PATH, FOLDER, PATH}},

    // Memory
    [SYS_brk] = {sys_brk, EXACT},
    [SYS_mmap] = {sys_mmap, EXACT, READS, {[4] = FD}, .only_looks = maps_no_file},
    [SYS_munmap] = {sys_munmap, EXACT},
    [SYS_mremap] = {sys_mremap, EXACT},
    [SYS_mprotect] = {sys_mprotect, EXACT},
    [SYS_madvise] = {sys_madvise, EXACT},
    [SYS_msync] = {sys_msync, EXACT},
    [SYS_munlock] = {sys_munlock, EXACT},
    [SYS_pkey_alloc] = {NULL, STEPS_ASIDE, FROM_START}, // the keys are the snapshot's

    // Signals. The real ones are the runtime's, so start-up may not make these calls either.
    [SYS_rt_sigaction] = {sys_rt_sigaction, EXACT, FROM_START},
    [SYS_rt_sigprocmask] = {sys_rt_sigprocmask, EXACT, FROM_START},
    [SYS_rt_sigpending] = {sys_rt_sigpending, EXACT, FROM_START},
    [SYS_sigaltstack] = {sys_sigaltstack, EXACT, FROM_START},
    [SYS_kill] = {sys_kill, EXACT, FROM_START},
    [SYS_tkill] = {sys_kill, EXACT, FROM_START},
    [SYS_tgkill] = {sys_tgkill, EXACT, FROM_START},
    [SYS_alarm] = {sys_alarm, EXACT, FROM_START},
    [SYS_rt_sigreturn] = {NULL, STEPS_ASIDE, FROM_START},
    [SYS_rt_sigsuspend] = {NULL, STEPS_ASIDE, FROM_START},
    [SYS_rt_sigtimedwait] = {NULL, STEPS_ASIDE, FROM_START},
    [SYS_pause] = {NULL, STEPS_ASIDE, FROM_START},
    [SYS_setitimer] = {NULL, STEPS_ASIDE, FROM_START},
    [SYS_timer_create] = {NULL, STEPS_ASIDE, FROM_START},
    [SYS_seccomp] = {NULL, STEPS_ASIDE, FROM_START},

    // Time
    [SYS_nanosleep] = {sys_nanosleep, SIMPLIFIED, FROM_START},
    [SYS_clock_nanosleep] = {sys_clock_nanosleep, SIMPLIFIED, FROM_START},
    [SYS_futex] = {sys_futex, EXACT},
    [SYS_sched_yield] = {sys_nothing, EXACT},
    [SYS_time] = {forward, FORWARDED, LOOKS, {OUT(time_t)}},
    [SYS_times] = {forward, FORWARDED, LOOKS, {OUT(struct tms)}},
    [SYS_gettimeofday] = {forward, FORWARDED, LOOKS, {OUT(struct timeval), OUT(struct timezone)}},
    [SYS_clock_gettime] = {forward, FORWARDED, LOOKS, {NUMBER, OUT(struct timespec)}},
    [SYS_clock_getres] = {forward, FORWARDED, LOOKS, {NUMBER, OUT(struct timespec)}},

    // The process
    [SYS_exit] = {sys_exit, EXACT, FROM_START},
    [SYS_exit_group] = {sys_exit, EXACT, FROM_START},
    [SYS_clone] = {sys_clone, STEPS_ASIDE, FROM_START},
    [SYS_clone3] = {sys_clone3, STEPS_ASIDE, FROM_START},
    [SYS_fork] = {sys_fork, STEPS_ASIDE, FROM_START},
    [SYS_vfork] = {sys_fork, STEPS_ASIDE, FROM_START},
    [SYS_execve] = {sys_fork, STEPS_ASIDE, FROM_START},
    [SYS_execveat] = {sys_fork, STEPS_ASIDE, FROM_START},
    [SYS_getrandom] = {sys_getrandom, SIMPLIFIED, FROM_START},
    [SYS_getpid] = {sys_getpid, EXACT, FROM_START},
    [SYS_gettid] = {sys_getpid, EXACT, FROM_START},
    [SYS_umask] = {sys_umask, FORWARDED},
    [SYS_prlimit64] = {sys_prlimit64, FORWARDED},
    [SYS_sched_getaffinity] = {sys_sched_getaffinity, FORWARDED},
    [SYS_getrlimit] = {forward, FORWARDED, LOOKS, {NUMBER, OUT(struct rlimit)}},
    [SYS_getrusage] = {forward, FORWARDED, LOOKS, {NUMBER, OUT(struct rusage)}},
    [SYS_uname] = {forward, FORWARDED, LOOKS, {OUT(struct utsname)}},
    [SYS_sysinfo] = {forward, FORWARDED, LOOKS, {OUT(struct sysinfo)}},
    [SYS_getuid] = {pass, FORWARDED},
    [SYS_geteuid] = {pass, FORWARDED},
    [SYS_getgid] = {pass, FORWARDED},
    [SYS_getegid] = {pass, FORWARDED},
    [SYS_getppid] = {pass, FORWARDED},
    [SYS_getpgrp] = {pass, FORWARDED},
    [SYS_getpgid] = {pass, FORWARDED},
    [SYS_getpriority] = {pass, FORWARDED},
};

const struct syscall *row_of(u64 number) {
  static const struct syscall unknown;
  return number < LENGTH(table) ? &table[number] : &unknown;
}
