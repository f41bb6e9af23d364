// The bridge from the runtime in a file of version 1 to this one. It is not loaded with the rest:
// boot/version1.go has that runtime copy it over some of its own code, with the values at its end filled in.
#include "../abi.h"

#define SYS_MMAP 9
#define SYS_EXIT_GROUP 231
#define PROT_RWX 7
#define PRIVATE_AND_FIXED 0x100002

  .section .bridge, ""
bridge:
  lea bridge(%rip), %rbx
  sub to_header(%rip), %rbx
  mov to_stack_top(%rip), %rax
  mov (%rbx, %rax), %rbp
  lea -16(%rbp), %rsp // the file's entry point left two copies of rdx here

  mov image_addr(%rip), %rdi
  mov image_size(%rip), %rsi
  mov $PROT_RWX, %edx
  mov $PRIVATE_AND_FIXED, %r10d
  mov $VERSION1_FD, %r8d
  mov image(%rip), %r9
  mov $SYS_MMAP, %eax
  syscall
  cmp %rax, %rdi
  jne 1f

  mov %rbx, %rdi
  mov %rbp, %rsi
  mov $MOMENT_VERSION1, %edx
  call *start(%rip)
  pop %rdx
  pop %rdx
  jmp *%rax
1:
  mov $127, %edi
  mov $SYS_EXIT_GROUP, %eax
  syscall

to_header:
  .set to_stack_top, to_header + 8
  .set image, to_header + 16
  .set image_addr, to_header + 24
  .set image_size, to_header + 32
  .set start, to_header + 40

  .section .note.GNU-stack, "", @progbits
