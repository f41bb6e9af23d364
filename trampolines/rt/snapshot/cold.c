// Changes the real access to cold pages.
//
// mprotect takes time for each page, so a large range that runs keep unmapping gets a veil: its cold pages stay
// readable as far as Linux knows, and a protection key of their own says whether they are.
#include "memory.h"

enum {
  MAX_VEILS = 4,               // hot pages need the other keys
  MIN_VEILED = 16 * PAGE_SIZE, // a smaller range is not worth a key
};

static void protect_cold_pages(u64 start, u64 end, u8 prot, u8 key) {
  for (const struct hot *h = hot_from(start); start < end; h++) {
    u64 stop = h < hot + hot_count ? MIN(h->addr, end) : end;
    if (start < stop) protect_really(start, stop, prot, key);
    start = stop + PAGE_SIZE;
  }
}

static void lift_veil(u8 key) {
  struct key *k = &keys[key];
  protect_cold_pages(k->veil_start, k->veil_end, k->access, NO_KEY);
  *k = (struct key){.access = k->access};
}

void lift_veils(u64 start, u64 end) {
  for (u8 key; (key = first_veil(start, end));) lift_veil(key);
}

static bool draw_veil(u64 start, u64 end) {
  u32 veils = 0;
  for (u8 key = 1; key < KEYS; key++) veils += keys[key].veil_end != 0;
  u8 key = veils < MAX_VEILS ? take_key(PROT_NONE) : NO_KEY;
  if (!key) return false;
  keys[key] = (struct key){.members = 1, .access = PROT_NONE, .veil_start = start, .veil_end = end};
  protect_cold_pages(start, end, PROT_READ, key);
  return true;
}

void set_cold_access(u64 start, u64 end, u8 prot) {
  lift_veils(start, end);
  protect_cold_pages(start, end, prot, NO_KEY);
}

static void switch_unveiled(u64 start, u64 end, u8 prot) {
  bool is_veiled = prot == PROT_NONE && end - start >= MIN_VEILED && draw_veil(start, end);
  if (!is_veiled) protect_cold_pages(start, end, prot, NO_KEY);
}

void switch_cold_access(u64 start, u64 end, u8 prot) {
  if (prot & PROT_EXEC) return set_cold_access(start, end, prot); // keys say nothing about executing
  for (u8 key; start < end && (key = first_veil(start, end));) {
    const struct key *k = &keys[key];
    if (k->veil_start < start || k->veil_end > end) {
      lift_veil(key);
      continue;
    }
    switch_unveiled(start, k->veil_start, prot);
    turn_key(key, prot);
    start = k->veil_end;
  }
  switch_unveiled(start, end, prot);
}
