// The processor's protection keys. Changing the access to all pages of a key takes nanoseconds, where mprotect takes
// microseconds. A processor that has none leaves every page with NO_KEY, which is as exact but slower.
#include "memory.h"

enum { SPARED = 1 };                  // Linux takes one for memory that can only be executed
enum { NO_ACCESS = 1, NO_WRITE = 2 }; // a key's bits in the register
enum { BITS_PER_KEY = 2 };
enum { FIRST_MISSES = 1 << 10, MAX_MISSES = 1 << 15 }; // changes that found no key, before all keys are dealt anew

struct key keys[KEYS];
static u16 owned;
static u32 misses, allowed_misses = FIRST_MISSES;
static u32 rights = 0x55555554; // what the register should hold: at first, NO_ACCESS for all but NO_KEY

void allocate_keys(void) {
  for (int i = 1; i < KEYS - SPARED && !setup.no_keys; i++) {
    i64 key = sys(pkey_alloc, 0, 0);
    if (failed(key) || key >= KEYS) break;
    owned |= 1 << key;
  }
  load_keys();
}

// A signal handler starts with access to no key, and so may what follows one that ended a run.
void load_keys(void) {
  if (owned) __asm__ volatile("wrpkru" : : "a"(rights), "c"(0), "d"(0) : "memory");
}

void turn_key(u8 key, u8 access) {
  if (keys[key].access == access) return;
  keys[key].access = access;
  u32 bits = (access ? 0 : NO_ACCESS) | (access & PROT_WRITE ? 0 : NO_WRITE);
  rights = (rights & ~((NO_ACCESS | NO_WRITE) << key * BITS_PER_KEY)) | bits << key * BITS_PER_KEY;
  load_keys();
}

u8 any_key(void) { return owned ? __builtin_ctz(owned) : NO_KEY; }

u8 take_key(u8 access) {
  if (access & PROT_EXEC) return NO_KEY; // keys say nothing about executing
  for (u8 key = 1; key < KEYS; key++) {
    if (!(owned & 1 << key) || keys[key].members) continue;
    turn_key(key, access);
    return key;
  }
  misses += owned != 0;
  return NO_KEY;
}

// Dealing anew does not help a program that needs more keys than there are, so it is done ever more rarely.
bool keys_are_used_up(void) {
  if (misses < allowed_misses) return false;
  misses = 0;
  allowed_misses = MIN(2 * allowed_misses, MAX_MISSES);
  return true;
}

u8 first_veil(u64 start, u64 end) {
  u8 first = NO_KEY;
  for (u8 key = 1; key < KEYS; key++) {
    const struct key *k = &keys[key];
    if (k->veil_end > start && k->veil_start < end && (!first || k->veil_start < keys[first].veil_start)) first = key;
  }
  return first;
}

// If this fails, the snapshot cannot be put back. The fuzzer then repeats the run, and takes a new one.
void protect_really(u64 start, u64 end, u8 prot, u8 key) {
  bool keeps_key = !owned || prot == PROT_EXEC;
  i64 result = keeps_key ? sys(mprotect, start, end - start, prot) : sys(pkey_mprotect, start, end - start, prot, key);
  if (failed(result)) exit_process(0);
}
