// Decides whether an access is an error. Probes call this with the program's vector registers live.
#include "heap.h"

// Returns the first byte that must not be touched, or null.
static const uint8_t *first_bad(const uint8_t *address, size_t size) {
  const uint8_t *shadow = shadow_of(address);
  size_t good = 0;
  size = MIN(size, HEAP_ADDR + HEAP_SIZE - (uintptr_t)address);
  while (good + sizeof(unaligned_word) <= size && !*(const unaligned_word *)(shadow + good)) good += sizeof(unaligned_word);
  while (good < size && !shadow[good]) good++;
  return good < size ? address + good : NULL;
}

// A probe for one instruction puts the size in its tag, and the value is one of two parts whose sum is the address.
// Any other probe's value is the size.
static struct access decode(const uint8_t *address, uintptr_t value, uintptr_t tag) {
  size_t size = tag >> ACCESS_SIZE_SHIFT;
  int kind = tag % (1 << ACCESS_SIZE_SHIFT);
  if (!size) return (struct access){address, address, value, kind};
  const uint8_t *origin = in_heap((void *)value) ? (uint8_t *)value : address - value;
  return (struct access){address, origin, size, kind};
}

// Returns whether it has reported an error, in which case the probe traps.
bool check_for_probe(const uint8_t *address, uintptr_t value, uintptr_t tag) {
  if (!in_heap(address)) return false;
  struct access a = decode(address, value, tag);
  const uint8_t *bad = first_bad(address, a.size);
  if (!bad) return false;
  if (a.kind == ACCESS_VECTOR && bad > address && (uintptr_t)address % a.size == 0) return false;
  report_access(&a, bad);
  return true;
}

void check_range(const void *address, size_t size, int kind) {
  const uint8_t *bad = first_bad(address, size);
  if (!bad) return;
  report_access(&(struct access){address, address, size, kind}, bad);
  __builtin_trap();
}
