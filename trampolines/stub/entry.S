// The ways into the stub from rewritten code. Each keeps every register and flag.
#include "../rt/abi.h"

// The layout of struct stub and struct recent; probes.c checks it.
#define STUB_RECENTS 64
#define RECENT_SHIFT 5
#define RECENT_WORD 8
#define RECENT_VALUE 16

  .section .variables, "aw", @nobits
  .globl stub
  .hidden stub
stub:
  .skip STUB_RECENTS + (((1 << RECENT_BITS) + MAX_CALLBACKS) << RECENT_SHIFT)

  .section .header, "ax"
  .globl header
  .hidden header
header:
  .long start - header, hook1 - header, hook3 - header, enter_hook - header, heap_hook - header
  .long dlopen_hook - header, variables_size, start_early - header
  .org header + HEADER_ROOM // the rewriter fills in the rest of struct header

// Saves what C may clobber, as struct probe. rax must be pushed already.
.macro save
  lahf
  seto %al
  push %rax
  .irp r, r11, r10, r9, r8, rcx, rdx, rsi, rdi
  push %\r
  .endr
  mov %rsp, %rdi
.endm

.macro restore
  .irp r, rdi, rsi, rdx, rcx, r8, r9, r10, r11
  pop %\r
  .endr
  pop %rax
  add $0x7f, %al // sets the overflow flag again
  sahf
  pop %rax
.endm

// The probe has skipped the red zone and pushed its arguments; the return undoes both.
// stub.hook is 0 before a module's first probe, and 1 when there is no campaign.
.macro hook name, arguments
\name:
  push %rcx
  mov stub(%rip), %rcx
  lea -1(%rcx), %rcx
  jrcxz 1f
  mov (%rsp), %rcx
  mov %rax, (%rsp)
  save
  call forward_probe
  restore
  ret $RED_ZONE + 8 * \arguments
1:
  pop %rcx
  ret $RED_ZONE + 8 * \arguments
.endm

  .text
// hook1 for an entry, where the flags are dead.
// Most entries were logged before, which stub.recents shows at a tenth of the cost.
enter_hook:
  push %rax
  push %rcx
  mov 24(%rsp), %eax // the function
  shl $32, %rax
  add 32 + RED_ZONE(%rsp), %rax // its return address
  movabs $0x9e3779b97f4a7c15, %rcx
  imul %rcx, %rax
  mov %rax, %rcx
  shr $64 - RECENT_BITS, %rcx
  shl $RECENT_SHIFT, %rcx
  push %rax
  lea stub + STUB_RECENTS(%rip), %rax
  add %rax, %rcx
  pop %rax
  cmp (%rcx), %rax
  jne 2f
  mov RECENT_WORD(%rcx), %rax
  cmp %rsp, %rax
  jb 2f
  mov (%rax), %rax
  cmp RECENT_VALUE(%rcx), %rax
  jne 2f
  pop %rcx
  pop %rax
  ret $RED_ZONE + 8
2:
  pop %rcx
  pop %rax
  hook hook1, 1
  hook hook3, 3

heap_hook:
  push %rax
  save
  call check_heap_access
  restore
  ret $RED_ZONE + 8 * 3

// Called just before dlopen, whose first argument it may replace.
dlopen_hook:
  push %rax
  save
  call redirect_dlopen
  restore
  ret

// The program's new entry point. rdx holds the loader's exit handler.
start:
  mov %rsp, %rdi
  push %rdx
  push %rdx
  call start_program
  pop %rdx
  pop %rdx
  jmp *%rax

  .section .note.GNU-stack, "", @progbits
