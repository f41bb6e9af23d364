// System calls and small helpers. Neither the stub nor the runtime has a C library.
#pragma once
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>

#include "../abi.h"

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int32_t i32;
typedef int64_t i64;

#define LENGTH(array) (sizeof(array) / sizeof(array)[0])
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define PROT_RW (PROT_READ | PROT_WRITE)
#define PROT_RWX (PROT_RW | PROT_EXEC)
#define USER_END ((1UL << 47) - PAGE_SIZE) // no program has memory from here on
#define GOLDEN_RATIO 0x9e3779b97f4a7c15
#define MILLIS_PER_SECOND 1000L
#define NANOS_PER_MILLI 1000000L
#define NANOS_PER_SECOND 1000000000L

enum { MAX_ERRNO = 4095, SYSCALL_SIZE = 2, JUMP_SIZE = 5 };

static inline i64 sys6(i64 number, u64 a, u64 b, u64 c, u64 d, u64 e, u64 f) {
  register u64 r10 __asm__("r10") = d;
  register u64 r8 __asm__("r8") = e;
  register u64 r9 __asm__("r9") = f;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return number;
}

#define SYS_ARGS(number, a, b, c, d, e, f, ...) sys6(number, (u64)(a), (u64)(b), (u64)(c), (u64)(d), (u64)(e), (u64)(f))
// sys(name, arguments...) returns the result, or minus the error number.
#define sys(name, ...) SYS_ARGS(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

static inline bool failed(i64 result) { return (u64)result >= (u64)-MAX_ERRNO; }
static inline u64 page_down(u64 addr) { return addr & -(u64)PAGE_SIZE; }
static inline u64 page_up(u64 addr) { return page_down(addr + PAGE_SIZE - 1); }
static inline bool within(u64 addr, u64 start, u64 end) { return addr - start < end - start; }
static inline u64 cycles(void) { return __builtin_ia32_rdtsc(); }
static inline u64 signal_bit(int number) { return 1UL << (number - 1); }

static inline bool is_syscall_instruction(u64 pc) { return *(const u16 *)pc == 0x050f; }

static inline u64 mix(u64 value) {
  value *= GOLDEN_RATIO;
  return value ^ value >> 32;
}

static inline struct timespec timespec_of(u64 nanos) {
  return (struct timespec){nanos / NANOS_PER_SECOND, nanos % NANOS_PER_SECOND};
}

static inline _Noreturn void exit_process(int status) {
  for (;;) sys(exit_group, status);
}

// The kernel's own layout, which differs from the C library's.
struct action {
  u64 handler, flags, restorer, mask;
};
typedef u64 signal_set;
