// A small kernel: it answers the system calls of a run, so that the run changes nothing that cannot be put back.
// It knows nothing of the snapshot. This header has what the layers above it use; parts.h has the rest.
#pragma once
#include "../run/run.h"

// A system call, and the program's other registers. The order is that of snapshot/enter.S.
struct call {
  u64 number; // rax, which later holds the result
  u64 arg[6]; // rdi, rsi, rdx, r10, r8, r9
  u64 rbx, rbp, r12, r13, r14, r15, flags, resume, sp;
  const struct syscall *row; // of the table, once it has been looked up
};

// What mmap asks for.
struct mapping {
  u64 addr, size, prot, flags, offset;
  i64 real;           // a real descriptor, or -1
  const u8 *contents; // or else those of a file that only this kernel has, if it is not NULL
  u64 contents_size;
};

// The program's address space is kept by whoever runs the kernel. The default hands each call to the real kernel.
struct memory {
  i64 (*brk)(u64 to);
  i64 (*map)(const struct mapping *);
  i64 (*unmap)(u64 addr, u64 size);
  i64 (*remap)(const struct call *);
  i64 (*protect)(u64 addr, u64 size, u64 prot);
  i64 (*advise)(u64 addr, u64 size, u64 advice);
  // Comes before the real kernel reads or writes the range, since that fails where the program would only fault.
  void (*expose)(u64 addr, u64 size, u8 access);
};
extern const struct memory *memory;

// kernel.c
void start_kernel(void);  // from here on, signals and the program's end are this kernel's
void adopt_process(void); // and from here on, everything is
bool touches_input(struct call *c);
i64 emulate(struct call *c);

// arena.c
bool save_kernel(void);
void restore_kernel(void);

// user.c
bool recover_from_fault(ucontext_t *context);

// real.c
bool is_blocked_in_real_call(u64 pc);

// signals.c
_Noreturn void deliver(int number, u64 pc, u64 sp);
