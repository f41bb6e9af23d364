// The program that stands for a library with none. It does nothing: the caller makes its calls when main has returned.
// trampolines.Host fills in the loader, the library and its hash.
#include "../rt/base/sys.h"

#include <stdlib.h>

__attribute__((used)) static const char mark[sizeof HOST_MARK + 64] = HOST_MARK;

int main(void) {
  enum { WRONG_USAGE = 2 };
  static const char advice[] = "This file only loads a library. Give it to \"sieverw fuzz\", with --call.\n";
  if (!getenv("SIEVERW_INPUT")) sys(write, 2, advice, sizeof advice - 1);
  return WRONG_USAGE;
}

__asm__(".pushsection .text\n"
        ".globl _start; .type _start, @function\n"
        "_start: .cfi_startproc; .cfi_undefined %rip\n"
        "xor %ebp, %ebp; mov %rdx, %r9; pop %rsi; mov %rsp, %rdx\n"
        "and $-16, %rsp; push %rax; push %rsp\n"
        "xor %r8d, %r8d; xor %ecx, %ecx; lea main(%rip), %rdi\n"
        "call *__libc_start_main@GOTPCREL(%rip)\n"
        "hlt; .cfi_endproc\n"
        ".popsection");
