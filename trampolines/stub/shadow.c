// Maps the shadow that heap probes read.
#include "stub.h"

#include <asm/prctl.h>

bool is_mapped(u64 addr) { return sys(msync, addr, PAGE_SIZE, MS_ASYNC) == 0; }

// Heap probes may run before the allocator's library does, so whoever comes first maps the shadow.
void prepare_shadow(void) {
  if (!header.heap_checks) return;
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
  sys(mmap, SHADOW_ADDR - PAGE_SIZE, SHADOW_SIZE + 2 * PAGE_SIZE, PROT_READ, flags, -1);
  if (!is_mapped(SHADOW_ADDR)) give_up("sieverw: heap checks need 7 GiB of address space; raise ulimit -v\n");
  sys(arch_prctl, ARCH_SET_GS, SHADOW_ADDR);
}
