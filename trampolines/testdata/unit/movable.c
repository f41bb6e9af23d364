// The instructions that a shortcut may take with it.
#include "unit.h"

#include "../../rt/snapshot/snapshot.h"

// The assembler says how long each is.
#define EXPECT_SIZE(instruction, is_movable)                                                  \
  do {                                                                                        \
    const u8 *start, *end;                                                                    \
    __asm__(".pushsection .rodata; 1: " instruction "; 2: .zero 16; .popsection\n"            \
            "lea 1b(%%rip), %0; lea 2b(%%rip), %1"                                            \
            : "=r"(start), "=r"(end));                                                        \
    expect_equal(movable_size(start), is_movable ? end - start : 0, instruction, __LINE__);   \
  } while (0)

TEST(each_form_has_its_size) {
  EXPECT_SIZE("cmp $-4096, %%rax", true);
  EXPECT_SIZE("cmp $-38, %%rax", true);
  EXPECT_SIZE("test %%r8d, %%r8d", true);
  EXPECT_SIZE("mov $2, %%edx", true);
  EXPECT_SIZE("movabs $1 << 40, %%r9", true);
  EXPECT_SIZE("mov (%%r12), %%eax", true);
  EXPECT_SIZE("mov 40(%%r12), %%rax", true);
  EXPECT_SIZE("mov (%%r13), %%rax", true);
  EXPECT_SIZE("lea 2(,%%rdi,8), %%edi", true);
  EXPECT_SIZE("cmpb $0, 4000(%%rbx)", true);
  EXPECT_SIZE("cmpq $0, 4000(%%rsp)", true);
}

TEST(what_is_short_or_depends_on_its_place_stays) {
  EXPECT_SIZE("mov %%eax, %%edx", false);
  EXPECT_SIZE("mov 0(%%rip), %%rax", false);
  EXPECT_SIZE("cmpl $1, 0(%%rip)", false);
  EXPECT_SIZE("call .", false);
  EXPECT_SIZE("jmp . + 1000", false);
  EXPECT_SIZE("ret; push %%rbp", false);
}

TEST(a_return_takes_its_padding_along) { EXPECT(movable_size((const u8 *)"\xc3\x66\x0f\x1f\x44\0\0"), MIN_MOVED); }
