// Logs the operands of comparisons, in the runs that the fuzzer has patched for it.
#include "probes.h"

enum { HITS_PER_SITE = 48 };

static struct compare *add_compare(u32 site, u64 hash) {
  u8 *hits = &control->compare_hits[site % LENGTH(control->compare_hits)];
  hash = mix(hash + site);
  u8 *seen = &control->compare_seen[hash % LENGTH(control->compare_seen)];
  u8 bit = 1 << (hash >> 61);
  if (*hits >= HITS_PER_SITE || *seen & bit || control->compare_count >= MAX_COMPARES) return NULL;
  ++*hits;
  *seen |= bit;
  u32 index = __atomic_fetch_add(&control->compare_count, 1, __ATOMIC_RELAXED);
  struct compare *c = &control->compares[index % MAX_COMPARES];
  c->site = site;
  return c;
}

static u64 truncated(u64 value, u32 size) { return value & ~0UL >> (64 - 8 * size); }

void log_numbers(u32 site, u32 size, u64 a, u64 b) {
  a = truncated(a, size);
  b = truncated(b, size);
  struct compare *c = add_compare(site, mix(a) + b);
  if (!c) return;
  c->size = size;
  *(u64 *)c->a = a;
  *(u64 *)c->b = b;
}

// Reads as much of an operand as is there, and returns a hash of it, or 0 if none is.
static u64 read_operand(u8 *to, u64 from) {
  if (!readable(from, 1)) return 0;
  u64 size = readable(from, OPERAND_SIZE) ? OPERAND_SIZE : page_up(from) - from;
  u64 hash = 0;
  for (u64 i = 0; i < OPERAND_SIZE; i++) to[i] = i < size ? ((u8 *)from)[i] : 0;
  for (u64 i = 0; i < OPERAND_SIZE; i += sizeof hash) hash = mix(hash + *(u64 *)(to + i));
  return hash | 1;
}

void log_strings(u32 site, u64 a, u64 b, u64 length) {
  if (control->compare_hits[site % LENGTH(control->compare_hits)] >= HITS_PER_SITE) return;
  u8 left[OPERAND_SIZE], right[OPERAND_SIZE];
  u64 hash_a = read_operand(left, a);
  u64 hash_b = hash_a ? read_operand(right, b) : 0;
  struct compare *c = hash_b ? add_compare(site, mix(hash_a) + hash_b) : NULL;
  if (!c) return;
  c->size = 0;
  c->length = length <= OPERAND_SIZE ? length : 0;
  copy(c->a, left, OPERAND_SIZE);
  copy(c->b, right, OPERAND_SIZE);
}

// Makes coverage of how far apart two operands are, and on which side: exactly when close, else by magnitude.
void count_values(u32 site, u32 size, u64 a, u64 b) {
  a = truncated(a, size);
  b = truncated(b, size);
  u64 distance = a > b ? a - b : b - a;
  u64 class = distance < 4 ? distance : 65UL - __builtin_clzl(distance);
  ((u8 *)SHARED(setup.counters))[MAX_TARGETS + (mix(site) + 2 * class + (a > b)) % VALUE_COUNTERS] = 1;
}
