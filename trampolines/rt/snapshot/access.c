// Changes the real access to hot pages.
//
// Runs tend to map and unmap the same ranges. So hot pages that change together get a protection key together,
// and a key whose pages later part ways is split. After a few runs, the usual change makes no system call.
#include "memory.h"

// Changes the keys that have no page outside the range. Returns one of them, or NO_KEY.
static u8 turn_whole_keys(const struct hot *first, const struct hot *last, u8 access) {
  u32 inside[KEYS] = {0};
  u8 turned = NO_KEY;
  for (const struct hot *h = first; h < last; h++) {
    if (!h->key || ++inside[h->key] < keys[h->key].members) continue;
    turn_key(h->key, access);
    turned = h->key;
  }
  return turned;
}

// Keeps Linux from joining some pages to their dark neighbours, which is most of the cost of a change.
// Any key does that. Without keys, so does advice that means nothing for such memory.
static void set_apart(struct hot *first, const struct hot *last) {
  bool were_apart = true;
  for (struct hot *h = first; h < last; h++) {
    were_apart &= h->apart;
    h->apart = true;
  }
  if (!were_apart) sys(madvise, first->addr, (last - first) * PAGE_SIZE, MADV_RANDOM);
}

// Moves the pages that lack the access, and that have a key or have none, to a key. With NO_KEY, they get the access itself.
static void move_pages(struct hot *h, const struct hot *last, bool keyed, u8 key, u8 access) {
  while (h < last) {
    struct hot *first = h;
    u64 start = h->addr, end = start;
    for (; h < last && h->addr == end && access_to(h) != access && (h->key != NO_KEY) == keyed; h++) {
      if (h->key) keys[h->key].members--;
      if (key) keys[key].members++;
      h->key = key;
      h->prot = access;
      end += PAGE_SIZE;
    }
    if (start < end && !access && !any_key()) set_apart(first, h);
    if (start < end) protect_really(start, end, key ? PROT_RW : access, key || access ? key : any_key());
    else h++;
  }
}

void set_hot_access(u64 start, u64 end, u8 access) {
  struct hot *first = hot_from(start), *last = first;
  while (last < hot + hot_count && last->addr < end) last++;
  if (first == last) return;
  u8 turned = access & PROT_EXEC ? NO_KEY : turn_whole_keys(first, last, access);
  bool keyed_left = false, plain_left = false;
  for (const struct hot *h = first; h < last; h++) {
    keyed_left |= h->key && access_to(h) != access;
    plain_left |= !h->key && h->prot != access;
  }
  if (keyed_left) {
    turned = take_key(access);
    move_pages(first, last, true, turned, access);
  }
  if (plain_left) move_pages(first, last, false, turned ? turned : take_key(access), access);
}
