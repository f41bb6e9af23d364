// Spares system calls on a processor that has no protection keys, where each change of access is an mprotect.
#include "memory.h"

enum { MAX_BRIDGED = 16 * PAGE_SIZE }; // comparing more pages after each run would cost more than the calls that it saves

// Heats the short gaps between the hot pages of a writable range, so that one call changes them all.
void bridge_gaps(u64 start, u64 end) {
  if (any_key()) return;
  for (u32 i = hot_from(start) - hot; i + 1 < hot_count && hot[i + 1].addr < end; i++) {
    u64 gap = hot[i].addr + PAGE_SIZE, next = hot[i + 1].addr;
    if (gap == next || next - gap > MAX_BRIDGED) continue;
    const struct area *first = area_at(&layout.areas, gap);
    if (first->dark && first->end >= next) heat(first, gap, next, PROT_RW);
  }
}

// Leaves the bytes of a range that a run has mapped and closed again. Wiping them now would take two more calls.
// Returns false if it cannot.
bool leave_soiled(u64 start, u64 end) {
  const struct area *first = area_at(&layout.areas, start);
  if (any_key() || first->kind != VACANT || first->end < end) return false;
  for (struct hot *h = hot_from(start); h < hot + hot_count && h->addr < end; h++) h->soiled = true;
  return true;
}

// Wipes such pages before a run can see them. That is restoring, so its time is not the run's.
void wipe_soiled(u64 start, u64 end) {
  struct hot *h = hot_from(start);
  while (h < hot + hot_count && h->addr < end && !h->soiled) h++;
  if (h == hot + hot_count || h->addr >= end) return;
  set_hot_access(start, end, PROT_RW);
  u64 began = cycles();
  for (; h < hot + hot_count && h->addr < end; h++) {
    if (h->soiled && !is_zero_page(h->addr)) {
      zero((void *)h->addr, PAGE_SIZE);
      h->idle = 0;
    }
    h->soiled = false;
  }
  discount(cycles() - began);
}
