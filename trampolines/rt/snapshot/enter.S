// The way from the program's system calls into the runtime.
#include <asm/errno.h>
#include <asm/unistd.h>

  .text
  .globl enter_syscall
  .hidden enter_syscall

// Stands in for a syscall instruction, and clobbers what that does: rcx, which says where to go on, and r11.
// It builds a struct call, whose last field it only leaves room for.
enter_syscall:
  mov %rsp, %r11
  lea stack_end - 16(%rip), %rsp
  push %r11
  push %rcx
  mov %rax, %r11
  lahf // with seto, this saves what popfq would restore, at a tenth of the cost
  seto %al
  .irp r, rax, r15, r14, r13, r12, rbp, rbx, r9, r8, r10, rdx, rsi, rdi, r11
  push %\r
  .endr
  mov %rsp, %rdi
  call serve_syscall
  mov %rsp, %rdi
  jmp resume_program

// Stands in for a function of the vDSO. That faults on a bad pointer, where the system call gives an error.
.macro clock_function name, number, pointer
  .globl enter_\name
  .hidden enter_\name
enter_\name:
  mov $\number, %eax
  lea 1f(%rip), %rcx
  jmp enter_syscall
1:
  cmp $-EFAULT, %rax
  jne 2f
  movq $0, (%\pointer)
2:
  ret
.endm

  clock_function clock_gettime, __NR_clock_gettime, rsi
  clock_function gettimeofday, __NR_gettimeofday, rdi
  clock_function time, __NR_time, rdi

  .section .note.GNU-stack, "", @progbits
