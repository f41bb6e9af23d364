// Makes coverage of how near a run comes to breaking a target's function.
#include "probes.h"

enum { LOOPS = 1 << 16, DEPTHS = 2 << 16 }; // keep these apart from the sites

static void count_class(u64 what, u64 class) {
  ((u8 *)SHARED(setup.counters))[MAX_TARGETS + (mix(what) + class) % VALUE_COUNTERS] = 1;
}

// Exact when small, and else by magnitude.
static u64 class_of(u64 amount) { return amount < 4 ? amount : 65UL - __builtin_clzl(amount); }

// The counters of edges cannot tell one long loop from another.
static void count_visit(u32 site) {
  enum { SITES = 256, LONG_LOOP = 256 };
  static struct {
    u32 run, count;
  } visits[SITES];
  typeof(&visits[0]) v = &visits[site % SITES];
  if (v->run != control->current) *v = (typeof(*v)){.run = control->current};
  v->count++;
  if (v->count >= LONG_LOOP && !(v->count & (v->count - 1))) count_class((u64)site << 32 | LOOPS, class_of(v->count));
}

// How far apart two operands are, and on which side.
void count_values(u32 site, u32 size, u64 a, u64 b) {
  a = truncated(a, size);
  b = truncated(b, size);
  count_class(site, 2 * class_of(a > b ? a - b : b - a) + (a > b));
  count_visit(site);
}

// How many bytes are left of a block of the checking allocator.
void count_access(u32 site, u64 addr) {
  enum { NEAR = 64 };
  const u8 *shadow = (const u8 *)SHADOW_ADDR + (u32)addr;
  if (addr - HEAP_ADDR >= HEAP_SIZE - NEAR) return;
  u64 left = 0;
  while (left < NEAR && !shadow[left]) left++;
  count_class(site, class_of(left));
}

// Each step is by a half or a third.
void count_depth(u32 target, const u64 *sp) {
  u64 depth = stack_top - (u64)sp;
  if (depth >= stack_size || depth < 4) return;
  u64 bits = 63 - __builtin_clzl(depth);
  count_class((u64)target << 32 | DEPTHS, 2 * bits + (depth >> (bits - 1) & 1));
}
