// The way back to a program that was interrupted between any two instructions.
#define SP 120
#define PC 128
#define FLAGS 136

  .text
  .globl resume_registers
  .hidden resume_registers

// Takes a struct registers. Only iretq sets the stack, the flags and the instruction pointer with no register to spare.
resume_registers:
  mov %ss, %eax
  push %rax
  push SP(%rdi)
  push FLAGS(%rdi)
  mov %cs, %eax
  push %rax
  push PC(%rdi)
  mov %rdi, %rcx
  .set offset, 0
  .irp r, r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx
  mov offset(%rcx), %\r
  .set offset, offset + 8
  .endr
  iretq

  .section .note.GNU-stack, "", @progbits
