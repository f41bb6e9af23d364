// Knows which pages a run may have written, and puts them back.
//
// A cold page is write-protected. The first write saves it and makes it hot. A hot page is
// writable, and is compared with its saved copy after every run, so the usual run takes no fault.
// A page that stays clean goes cold again, later each time, so that one large run slows no others.
#include "memory.h"

enum { MAX_HOT = 1 << 18, MAX_SAVED = 1 << 16, HISTORIES = 1 << 20, MAX_HISTORIES = HISTORIES / 2 };
// A fault and the cooling that follows cost about as much as FAULT_COST comparisons of a page.
// Pages that are heated together share that cost, so each is worth less patience.
enum { FAULT_COST = 160, MIN_PATIENCE = 4, PATIENCE_GROWTH = 4, PINNED = UINT16_MAX };

// What is remembered of a page that has ever been hot.
struct history {
  u64 addr;
  u32 saved; // 1 + the index of its copy, or 0 if it is all zero
  u16 patience, filled;
};

struct hot *hot; // in order of address
u32 hot_count;

static struct history *histories;
static u8 *saved_pages;
static u32 history_count, saved_count;
static u8 zero_page[PAGE_SIZE] __attribute__((aligned(PAGE_SIZE)));

void prepare_pages(void) {
  hot = reserve(MAX_HOT * sizeof *hot);
  histories = reserve(HISTORIES * sizeof *histories);
  saved_pages = reserve((u64)MAX_SAVED * PAGE_SIZE);
  if (!hot || !histories || !saved_pages) step_aside(REASON_MEMORY, 0);
}

struct hot *hot_from(u64 addr) {
  u32 low = 0, high = hot_count;
  while (low < high) {
    u32 middle = (low + high) / 2;
    if (hot[middle].addr >= addr) high = middle;
    else low = middle + 1;
  }
  return hot + low;
}

u64 cold_until(u64 addr, u64 end) {
  const struct hot *next = hot_from(addr);
  return next < hot + hot_count ? MIN(next->addr, end) : end;
}

// Neighbours stay neighbours in this hash table, so that little of it is ever touched.
static struct history *find_history(u64 addr) {
  enum { GROUP = 64 };
  u64 number = addr / PAGE_SIZE;
  for (u64 i = mix(number / GROUP) * GROUP + number % GROUP;; i += GROUP + 1) {
    struct history *h = &histories[i % HISTORIES];
    if (h->addr == addr || !h->addr) return h;
  }
}

static void save_pages(const struct area *first, u64 start, u64 end) {
  for (u64 addr = start; addr < end; addr += PAGE_SIZE) {
    struct history *h = find_history(addr);
    if (h->addr) continue;
    u8 *room = saved_pages + (u64)saved_count * PAGE_SIZE;
    if (!starts_zero(first)) {
      if (copy_in(room, addr, PAGE_SIZE)) step_aside(REASON_MEMORY, 0); // it lies past the end of its file
      h->filled = filled_chunks(room);
      if (h->filled) h->saved = ++saved_count;
    }
    h->addr = addr;
    history_count++;
  }
}

// Takes cold pages of one area of the snapshot. Unless they are dark, they must be readable.
void heat(const struct area *first, u64 start, u64 end, u8 access) {
  u64 count = (end - start) / PAGE_SIZE;
  bool can_save = starts_zero(first) || saved_count + count <= MAX_SAVED;
  if (!can_save || hot_count + count > MAX_HOT || history_count + count > MAX_HISTORIES) step_aside(REASON_LIMIT, 0);
  if (!first->dark) save_pages(first, start, end);
  protect_really(start, end, access, NO_KEY);
  if (first->dark) save_pages(first, start, end);
  struct hot *added = hot_from(start);
  move(added + count, added, (hot + hot_count - added) * sizeof *hot);
  hot_count += count;
  for (u64 addr = start; addr < end; addr += PAGE_SIZE) {
    struct history *h = find_history(addr);
    h->patience = h->patience ? MIN(h->patience * PATIENCE_GROWTH, FAULT_COST) : MIN_PATIENCE;
    u16 patience = MIN(h->patience, MIN_PATIENCE + FAULT_COST / count);
    const u8 *saved = h->saved ? saved_pages + (h->saved - 1UL) * PAGE_SIZE : zero_page;
    *added++ = (struct hot){.addr = addr, .saved = saved, .patience = patience, .filled = h->filled, .prot = access};
  }
}

// Keeps a hot page so for good.
void pin(u64 addr) { hot_from(addr)->patience = PINNED; }

// Returns whether the page stays hot.
static bool restore_page(struct hot *h) {
  bool dirty = access_to(h) & PROT_WRITE && restore_bytes(h);
  h->soiled &= !(access_to(h) & PROT_WRITE);
  h->idle = dirty || h->patience == PINNED ? 0 : h->idle + 1;
  return h->idle < h->patience;
}

// Pages that go cold side by side take one system call.
struct cooling {
  u64 start, end;
  u8 prot, key;
  bool apart, soiled;
};

static void finish_cooling(const struct cooling *c) {
  if (c->start == c->end) return;
  if (c->soiled) sys(madvise, c->start, c->end - c->start, MADV_DONTNEED);
  protect_really(c->start, c->end, c->prot, c->key);
  if (c->apart) sys(madvise, c->start, c->end - c->start, MADV_NORMAL);
}

static void cool(struct cooling *c, const struct hot *h) {
  const struct area *first = area_at(&layout.areas, h->addr);
  u8 veil = first_veil(h->addr, h->addr + PAGE_SIZE);
  u8 prot = veil ? PROT_READ : cold_access(first, access_of(first));
  if (h->key) keys[h->key].members--;
  if (h->addr != c->end || prot != c->prot || veil != c->key || h->soiled != c->soiled) {
    finish_cooling(c);
    *c = (struct cooling){h->addr, h->addr, prot, veil, .soiled = h->soiled};
  }
  c->apart |= h->apart;
  c->end += PAGE_SIZE;
}

// Every page that the run could write must be writable still.
void restore_pages(bool give_up_keys) {
  struct cooling cooling = {0};
  struct hot *kept = hot;
  for (struct hot *h = hot; h < hot + hot_count; h++) {
    bool stays = restore_page(h);
    if (!stays || (give_up_keys && h->key && h->patience != PINNED)) {
      cool(&cooling, h);
      continue;
    }
    if (kept != h) *kept = *h;
    kept++;
  }
  finish_cooling(&cooling);
  hot_count = kept - hot;
}
