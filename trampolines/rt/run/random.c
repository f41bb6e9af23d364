// Fixes the random bytes that a program gets as it starts, for campaigns that must repeat.
// The stack's canary is made of them, and shows in the logged operands of comparisons.
#include "run.h"

#include <asm/prctl.h>
#include <elf.h>

enum { CANARY_OFFSET = 0x28 }; // in the thread's control block

// No function that checks the canary may be active, which holds at the program's entry point.
void fix_random_bytes(void) {
  static const u64 fixed[] = {0x5be0cd19137e2100, 0x1f83d9abfb41bd6b}; // glibc clears the lowest byte for its canary
  u64 *given = (u64 *)auxiliary_value(AT_RANDOM);
  u8 *block = NULL;
  sys(arch_prctl, ARCH_GET_FS, &block);
  if (block) *(u64 *)(block + CANARY_OFFSET) = fixed[0];
  if (given) copy(given, fixed, sizeof fixed);
}
