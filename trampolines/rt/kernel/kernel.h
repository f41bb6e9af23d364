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
  bool (*is_mapped)(u64 addr, u64 size);
  // Comes before the real kernel reads or writes the range, since that fails where the program would only fault.
  void (*expose)(u64 addr, u64 size, u8 access);
};
extern const struct memory *memory;

// The name of the real files behind mappings that this kernel puts back itself, though they are shared.
#define SHARED_FILE_NAME "sieverw-file"

// kernel.c
void start_kernel(void);  // from here on, signals and the program's end are this kernel's
void adopt_process(void); // and from here on, everything is
bool touches_input(struct call *c);
i64 emulate(struct call *c);
void conclude_files(void); // when a run has ended, and before its memory is put back

// fork.c
extern u32 proven_forks; // how many of this run's forks have been seen to leave a parent that only exits

// arena.c
// All state that a run can change is in the arena: a variable marked RESTORED, or memory from allocate.
#define RESTORED __attribute__((section("arena")))
void *allocate(u64 size); // zeroed, and never freed but by the run's end
void *allocate_raw(u64 size);
bool save_kernel(void);
void restore_kernel(void);

// user.c
bool is_user_range(u64 addr, u64 size);
u64 copy_some_out(u64 to, const void *from, u64 size); // returns how many bytes it could
u64 copy_some_in(void *to, u64 from, u64 size);
i64 copy_out(u64 to, const void *from, u64 size);      // 0 or -EFAULT
i64 copy_in(void *to, u64 from, u64 size);
i64 copy_text_in(char *to, u64 from, u64 room);        // or -ENAMETOOLONG
bool recover_from_fault(ucontext_t *context);

// real.c
i64 map_for_real(const struct mapping *m);
bool is_blocked_in_real_call(u64 pc);
