// Logs the operands of comparisons, in the runs that the fuzzer has patched for it.
#include "probes.h"

// The tables are never cleared: what an earlier run has left in them does not match.
// Returns NULL if the site has logged enough.
static struct tally *visit(u32 site, u32 most) {
  struct tally *t = &control->tallies[site % LENGTH(control->tallies)];
  if (t->run != control->current) *t = (struct tally){.run = control->current};
  t->visits += t->visits < UINT16_MAX;
  return t->logged < most ? t : NULL;
}

static bool is_repeat(u32 site, u64 hash) {
  hash = mix(hash + ((u64)control->current << 32 | site));
  u32 *seen = &control->compare_seen[hash % LENGTH(control->compare_seen)], before = *seen;
  *seen = hash >> 32;
  return *seen == before;
}

static struct compare *add_compare(u32 site, struct tally *t, u64 hash) {
  if (control->compare_count - run->compare_start >= MAX_COMPARES) return NULL;
  if (!(control->options & OPTION_REPEATS) && is_repeat(site, hash)) return NULL;
  t->logged++;
  u32 index = __atomic_fetch_add(&control->compare_count, 1, __ATOMIC_RELAXED);
  struct compare *c = &control->compares[index % COMPARE_ROOM];
  c->site = site;
  c->visit = t->visits - 1;
  return c;
}

void log_numbers(u32 site, u32 size, u64 a, u64 b) {
  a = truncated(a, size);
  b = truncated(b, size);
  struct tally *t = visit(site, control->records_per_site);
  struct compare *c = t ? add_compare(site, t, mix(a) + b) : NULL;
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
  enum { MORE_STRINGS = 8 }; // one helper often looks up every key of a program's
  struct tally *t = visit(site, control->records_per_site * (control->options & OPTION_REPEATS ? 1 : MORE_STRINGS));
  if (!t) return;
  u8 left[OPERAND_SIZE], right[OPERAND_SIZE];
  u64 hash_a = read_operand(left, a);
  u64 hash_b = hash_a ? read_operand(right, b) : 0;
  struct compare *c = hash_b ? add_compare(site, t, mix(hash_a) + hash_b) : NULL;
  if (!c) return;
  c->size = 0;
  c->length = length <= OPERAND_SIZE ? length : 0;
  copy(c->a, left, OPERAND_SIZE);
  copy(c->b, right, OPERAND_SIZE);
}

// Adds what can be read of some bytes to a hash. Returns how many those were.
static u64 digest_bytes(u64 *hash, u64 from, u64 size) {
  enum { MOST_DIGESTED = 1 << 16 };
  u64 count = 0;
  for (; count < size && count < MOST_DIGESTED; count++) {
    u64 at = from + count;
    if ((!count || at == page_down(at)) && !readable(at, 1)) break;
    if (size == SIZE_OF_STRING && !*(u8 *)at) break;
    *hash = mix(*hash + *(u8 *)at + 1);
  }
  return count;
}

static u64 digest_words(u64 *hash, u64 list) {
  enum { MOST_WORDS = 64 };
  u64 count = 0;
  for (; count < MOST_WORDS && readable(list, sizeof list) && *(u64 *)list; count++, list += sizeof list) {
    digest_bytes(hash, *(u64 *)list, SIZE_OF_STRING);
    *hash = mix(*hash);
  }
  return count;
}

// The record has the argument's place, and then the hash and the size of what it points to.
void log_argument(u32 site, u64 value, u64 size) {
  struct tally *t = visit(site, control->records_per_site);
  if (!t) return;
  u64 digest[2] = {0};
  digest[1] = size == SIZE_OF_WORDS ? digest_words(digest, value) : digest_bytes(digest, value, size);
  struct compare *c = add_compare(site, t, mix(digest[0]) + digest[1]);
  if (!c) return;
  c->size = c->length = 0;
  *(u64 *)c->a = place_of(value);
  copy(c->b, digest, sizeof digest);
}
