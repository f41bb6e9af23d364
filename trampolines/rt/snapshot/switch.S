// The runtime's own stack, and the way from it back to the program.
#define STACK_SIZE 65536

  .globl stack_end, on_own_stack, resume_program
  .hidden stack_end, on_own_stack, resume_program

  .bss
  .balign 64
  .skip STACK_SIZE
stack_end:

  .text
// Takes a struct call, whose number has become its result.
resume_program:
  mov %rdi, %rsp
  .irp r, r11, rdi, rsi, rdx, r10, r8, r9, rbx, rbp, r12, r13, r14, r15, rax
  pop %\r
  .endr
  add $0x7f, %al // sets the overflow flag again
  sahf
  mov %r11, %rax
  pop %rcx
  pop %rsp
  jmp *%rcx

on_own_stack:
  lea stack_end(%rip), %rsp
  cld
  call *%rdi

  .section .note.GNU-stack, "", @progbits
