// Knows which pages a run may have written, and puts them back.
//
// A cold page is write-protected. The first write saves it and makes it hot. A hot page is
// writable, and is compared with its saved copy after every run, so the usual run takes no fault.
// A page that stays clean goes cold again, later each time, so that one large run slows no others.
#include "snapshot.h"

#include <asm/prctl.h>
#include <immintrin.h>

enum { MAX_REGIONS = 1024, MAX_CHANGES = 256, MAX_HOT = 1 << 18, MAX_SAVED = 1 << 16, MAX_SPREAD = 64, MIN_PATIENCE = 2, MAX_PATIENCE = 8, PINNED = 31 };

struct page {
  u32 saved;   // 1 + the index of its copy, or 0
  u8 changed;  // the bits of its protection that this run has changed
  u8 patience; // it goes cold after 2^patience clean runs
  bool hot;
};

static struct hot {
  u8 *addr;
  const u8 *saved;
  struct page *page;
  u32 idle;
  u8 cold_prot;
} *hot;

static struct region regions[MAX_REGIONS];
static struct change {
  u64 start, end;
} changes[MAX_CHANGES];
static u32 region_count, change_count, hot_count, saved_count;
static u8 *saved_pages;
static u8 zero_page[PAGE_SIZE] __attribute__((aligned(PAGE_SIZE)));

static bool (*is_allocated)(u64 addr);

struct region *add_region(u64 start, u64 end, u8 prot, bool fresh) {
  if (region_count == MAX_REGIONS) step_aside(REASON_MEMORY, 0);
  regions[region_count] = (struct region){start, end, NULL, prot, fresh, false};
  return &regions[region_count++];
}

struct region *region_of(u64 addr) {
  for (struct region *r = regions + region_count; r-- > regions;)
    if (within(addr, r->start, r->end)) return r;
  return NULL;
}

static struct page *page_of(const struct region *r, u64 addr) { return &r->pages[(addr - r->start) / PAGE_SIZE]; }
static u8 prot_of(const struct region *r, u64 addr) { return r->prot ^ page_of(r, addr)->changed; }
static u8 cold_prot(const struct region *r) { return r->fresh ? PROT_NONE : r->prot & ~PROT_WRITE; }

static void protect(u64 start, u64 end, u8 prot) {
  if (failed(sys(mprotect, start, end - start, prot))) step_aside(REASON_MEMORY, 0);
}

// The caller makes the page writable.
static void heat(const struct region *r, u64 addr) {
  struct page *p = page_of(r, addr);
  if (p->hot) return;
  if (hot_count == MAX_HOT || saved_count == MAX_SAVED) step_aside(REASON_MEMORY, 0);
  if (!p->saved && !r->fresh && !same((void *)addr, zero_page, PAGE_SIZE)) {
    copy(saved_pages + (u64)saved_count * PAGE_SIZE, (void *)addr, PAGE_SIZE);
    p->saved = ++saved_count;
  }
  p->hot = true;
  p->patience = p->patience ? MIN(p->patience + 2, MAX_PATIENCE) : MIN_PATIENCE;
  hot[hot_count++] = (struct hot){(u8 *)addr, p->saved ? saved_pages + (p->saved - 1UL) * PAGE_SIZE : zero_page, p, 0, cold_prot(r)};
}

void protect_regions(bool (*allocated)(u64 addr)) {
  is_allocated = allocated;
  u64 count = 0, thread = 0;
  for (u32 i = 0; i < region_count; i++) count += (regions[i].end - regions[i].start) / PAGE_SIZE;
  struct page *pages = reserve(count * sizeof *pages);
  hot = reserve(MAX_HOT * sizeof *hot);
  saved_pages = reserve((u64)MAX_SAVED * PAGE_SIZE);
  if (!pages || !hot || !saved_pages) step_aside(REASON_MEMORY, 0);
  sys(arch_prctl, ARCH_GET_FS, &thread);
  for (struct region *r = regions; r < regions + region_count; r++) {
    r->pages = pages;
    pages += (r->end - r->start) / PAGE_SIZE;
    if (r->fresh || !(r->prot & PROT_WRITE)) continue;
    // The kernel writes to the thread's control block at any time, and kills a process whose page is protected.
    u64 start = r->end, end = r->end;
    if (within(thread, r->start, r->end)) start = page_down(thread), end = MIN(start + 2 * PAGE_SIZE, r->end);
    for (u64 addr = start; addr < end; addr += PAGE_SIZE) {
      heat(r, addr);
      page_of(r, addr)->patience = PINNED;
    }
    protect(r->start, start, cold_prot(r));
    protect(end, r->end, cold_prot(r));
  }
}

static bool can_spread_to(const struct region *r, u64 addr, u8 prot) {
  return within(addr, r->start, r->end) && !page_of(r, addr)->hot && prot_of(r, addr) == prot && is_allocated(addr);
}

bool pages_fault(u64 addr, u8 access) {
  static u64 last_start, last_end;
  const struct region *r = region_of(addr);
  if (!r || !(prot_of(r, addr) & access) || !is_allocated(addr)) return false;
  u8 prot = prot_of(r, addr);
  u64 start = page_down(addr), end = start + PAGE_SIZE, spread = MIN(2 * (last_end - last_start), MAX_SPREAD * PAGE_SIZE);
  // Faults that come in a row mean a growing stack or a large buffer, so each takes more pages than the last.
  if (start - last_end <= 2 * PAGE_SIZE)
    while (end - start < spread && can_spread_to(r, end, prot)) end += PAGE_SIZE;
  else if (last_start - end <= 2 * PAGE_SIZE)
    while (end - start < spread && can_spread_to(r, start - PAGE_SIZE, prot)) start -= PAGE_SIZE;
  last_start = start, last_end = end;
  for (addr = start; addr < end; addr += PAGE_SIZE) heat(r, addr);
  protect(start, end, prot);
  return true;
}

// The kernel fails on a protected page where the program would fault.
void touch(u64 addr, u64 size, u8 access) {
  for (u64 page = page_down(addr); addr && page < addr + size; page += PAGE_SIZE) {
    const struct region *r = region_of(page);
    if (!r || ((!page_of(r, page)->hot || change_count) && !pages_fault(page, access))) return;
  }
}

void set_protection(u64 start, u64 end, u8 prot) {
  for (const struct region *r; start < end && (r = region_of(start)); start = r->end) {
    u64 stop = MIN(end, r->end);
    if (change_count == MAX_CHANGES) step_aside(REASON_MEMORY, 0);
    changes[change_count++] = (struct change){start, stop};
    for (u64 addr = start; addr < stop; addr += PAGE_SIZE) page_of(r, addr)->changed = r->prot ^ prot;
    protect(start, stop, prot & PROT_WRITE ? (prot & ~PROT_WRITE) | PROT_READ : prot);
  }
}

bool protection_changed(void) { return change_count; }

// Makes writable pages read as zero.
void wipe(u64 start, u64 end) {
  for (const struct region *r; start < end && (r = region_of(start)); start += PAGE_SIZE) {
    if (r->fresh && !page_of(r, start)->hot) continue;
    if (!(prot_of(r, start) & PROT_WRITE)) step_aside(REASON_MEMORY, 0);
    zero((void *)start, PAGE_SIZE);
  }
}

// Each returns whether the page differed. Reading both costs less than writing, as most of a dirty page is clean.
__attribute__((target("avx2"))) static bool restore_avx2(u8 *page, const u8 *saved) {
  bool dirty = false;
  for (u64 at = 0; at < PAGE_SIZE; at += 256) {
    __m256i *to = (__m256i *)(page + at), from[8], differs = _mm256_setzero_si256();
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) differs |= (from[i] = ((const __m256i *)(saved + at))[i]) ^ to[i];
    if (_mm256_testz_si256(differs, differs)) continue;
    dirty = true;
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) to[i] = from[i];
  }
  return dirty;
}

static bool restore_portable(u8 *page, const u8 *saved) {
  u64 differs = 0;
  for (u64 at = 0; at < PAGE_SIZE; at += 8) differs |= *(u64 *)(page + at) ^ *(const u64 *)(saved + at);
  if (differs) copy(page, saved, PAGE_SIZE);
  return differs;
}

// Pages whose protection the run changed are put back, and go cold.
static void undo_changes(void) {
  for (; change_count; change_count--) {
    struct change c = changes[change_count - 1];
    const struct region *r = region_of(c.start);
    for (struct hot *h = hot + hot_count; h-- > hot;) {
      if (!within((u64)h->addr, c.start, c.end)) continue;
      sys(mprotect, h->addr, PAGE_SIZE, PROT_RW);
      copy(h->addr, h->saved, PAGE_SIZE);
      h->page->hot = false;
      *h = hot[--hot_count];
    }
    for (u64 addr = c.start; addr < c.end; addr += PAGE_SIZE) page_of(r, addr)->changed = 0;
    sys(mprotect, c.start, c.end - c.start, cold_prot(r));
  }
}

void restore_pages(void) {
  undo_changes();
  struct hot *kept = hot, cooling = {0};
  u64 cooling_size = 0;
  for (struct hot *h = hot; h < hot + hot_count; h++) {
    bool dirty = has_avx2 ? restore_avx2(h->addr, h->saved) : restore_portable(h->addr, h->saved);
    h->idle = dirty || h->page->patience == PINNED ? 0 : h->idle + 1;
    if (!(h->idle >> h->page->patience)) {
      if (kept++ != h) kept[-1] = *h;
      continue;
    }
    h->page->hot = false;
    if (h->addr != cooling.addr + cooling_size || h->cold_prot != cooling.cold_prot) {
      if (cooling_size) protect((u64)cooling.addr, (u64)cooling.addr + cooling_size, cooling.cold_prot);
      cooling = *h, cooling_size = 0;
    }
    cooling_size += PAGE_SIZE;
  }
  if (cooling_size) protect((u64)cooling.addr, (u64)cooling.addr + cooling_size, cooling.cold_prot);
  hot_count = kept - hot;
}
