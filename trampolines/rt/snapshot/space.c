// The address space of a run: its areas, and the real protection that keeps the program to them.
#include "memory.h"

#include <asm/prctl.h>

enum {
  MAX_SPREAD = 64 * PAGE_SIZE,    // the most that one fault heats
  MAX_DARKENED = 256 * PAGE_SIZE, // reading a dark page makes it hot, which would cost too much for a large table
  DATA_MARGIN = 16 * PAGE_SIZE,   // by which our count of data may differ from that of Linux
  SPARE_AREAS = 16,
};

static RESTORED struct areas own; // empty until the run changes something
static RESTORED i64 added_data;
static RESTORED u32 origins;
static RESTORED u64 freshly_heated; // bytes that were not mapped at the snapshot

const struct areas *current_areas(void) { return own.list ? &own : &layout.areas; }

u32 new_origin(void) { return layout.areas.capacity + ++origins; }

u32 kinds_in(u64 start, u64 end) {
  u32 kinds = 0;
  u64 covered = 0;
  EACH_AREA(a, current_areas(), start, end) {
    kinds |= 1 << a->kind;
    covered += MIN(a->end, end) - MAX(a->start, start);
  }
  return covered < end - start ? kinds | GAP : kinds;
}

bool next_part(struct area *part, u64 start, u64 end) {
  if (start >= end) return false;
  EACH_AREA(a, current_areas(), start, end) {
    *part = clipped(a, start, end);
    return true;
  }
  return false;
}

// Heats the cold pages of a range, which lies in one area.
static void heat_range(u64 start, u64 end, u8 access, bool only_dark) {
  EACH_AREA(first, &layout.areas, start, end) {
    if (only_dark && !first->dark) continue;
    struct area part = clipped(first, start, end);
    for (u64 at = part.start; at < part.end;) {
      u64 stop = cold_until(at, part.end);
      if (at < stop) heat(first, at, stop, access);
      at = stop + PAGE_SIZE;
    }
  }
}

// The kernel may write to the thread's control block at any time, and kills a process whose page is protected.
static void pin_thread_block(void) {
  u64 block = 0;
  sys(arch_prctl, ARCH_GET_FS, &block);
  const struct area *a = area_at(&layout.areas, block);
  if (!a || !(a->prot & PROT_WRITE)) return;
  u64 start = page_down(block), end = MIN(start + 2 * PAGE_SIZE, a->end);
  heat(a, start, end, access_of(a));
  for (u64 addr = start; addr < end; addr += PAGE_SIZE) pin(addr);
}

void start_tracking(void) {
  prepare_pages();
  allocate_keys();
  pin_thread_block();
  EACH_AREA(a, &layout.areas, 0, USER_END)
    if (is_tracked(a) && !a->dark && a->prot & PROT_WRITE) set_cold_access(a->start, a->end, cold_access(a, access_of(a)));
}

// It is enough for two changes, as mremap makes.
static void make_room(void) {
  const struct areas *now = current_areas();
  if (own.list && own.count + 2 * MOST_ADDED <= own.capacity) return;
  u32 capacity = (own.list ? 2 * now->count : now->count) + SPARE_AREAS;
  struct area *list = copy(allocate_raw(capacity * sizeof *list), now->list, now->count * sizeof *list);
  own = (struct areas){list, now->count, capacity};
}

static u64 data_in(struct area a) { return a.prot & PROT_WRITE && !a.shared ? a.end - a.start : 0; }

static i64 data_between(u64 start, u64 end) {
  i64 size = 0;
  EACH_AREA(a, &own, start, end) size += data_in(clipped(a, start, end));
  return size;
}

bool overruns_data_limit(u64 growth) {
  if (layout.data_limit == USER_END || layout.data_size + added_data + growth <= layout.data_limit + DATA_MARGIN) return false;
  run->facts |= FACT_REFUSED_MEMORY;
  return true;
}

// Only the real kernel knows to the page where its limit is met, so a run that comes near is left to it.
static void check_data_limit(i64 added) {
  if (added > 0 && layout.data_size + added > layout.data_limit) step_aside(REASON_LIMIT, 0);
}

// Memory that runs keep unmapping stays dark, so that later changes concern only its hot pages.
static void darken(const struct area *old) {
  const struct area *first = area_at(&layout.areas, old->start);
  struct area part = clipped(first, old->start, old->end);
  bool suits = first->kind == ANONYMOUS && first->prot == PROT_RW && part.end - part.start <= MAX_DARKENED;
  if (first->dark || !suits || layout.areas.count + MOST_ADDED > layout.areas.capacity) return;
  set_cold_access(part.start, part.end, PROT_NONE);
  part.dark = true;
  put_area(&layout.areas, part);
}

static void change_cold_pages(const struct area *first, struct area part, u8 from, u8 to) {
  if (cold_access(first, from) != cold_access(first, to)) switch_cold_access(part.start, part.end, cold_access(first, to));
}

// The whole range must be tracked.
void change_area(struct area a) {
  make_room();
  i64 added = added_data + data_in(a) - data_between(a.start, a.end);
  if (added > added_data) check_data_limit(added);
  added_data = added;
  u8 access = access_of(&a);
  EACH_AREA(old, &own, a.start, a.end) {
    struct area part = clipped(old, a.start, a.end);
    if (!access) darken(&part);
    if (!access && access_of(old) == PROT_RW) bridge_gaps(part.start, part.end);
    EACH_AREA(first, &layout.areas, part.start, part.end)
      change_cold_pages(first, clipped(first, part.start, part.end), access_of(old), access);
  }
  if (access) wipe_soiled(a.start, a.end);
  set_hot_access(a.start, a.end, access);
  a.altered = true;
  a.dark = false;
  put_area(&own, a);
  if (!access) forget_readable();
}

void prepare_real_change(void) { make_room(); }

void forget_real_areas(u64 start, u64 end) {
  added_data -= data_between(start, end);
  drop_areas(&own, start, end);
  forget_readable();
}

// It is noted before the run can step aside, so that it is surely unmapped again.
void note_real_area(struct area a) {
  added_data += data_in(a) - data_between(a.start, a.end);
  a.kind = REAL;
  a.altered = true;
  put_area(&own, a);
  if (data_in(a)) check_data_limit(added_data);
}

void expose(u64 addr, u64 size, u8 access) {
  if (!size || addr >= USER_END) return;
  u64 start = page_down(addr), end = page_up(addr + MIN(size, USER_END - addr));
  EACH_AREA(a, current_areas(), start, end) {
    if (!is_tracked(a)) continue;
    if (!(access_of(a) & access)) return;
    heat_range(MAX(a->start, start), MIN(a->end, end), access_of(a), access != PROT_WRITE);
  }
}

// Faults that come in a row mean a growing stack or a large buffer, so each takes more pages than the last.
// So do those of a run that is filling fresh memory, in whatever order.
static void heat_around(u64 page, const struct area *a) {
  static u64 last_start, last_end;
  const struct area *first = area_at(&layout.areas, page);
  const struct hot *next = hot_from(page);
  u64 lowest = MAX(MAX(a->start, first->start), next > hot ? next[-1].addr + PAGE_SIZE : 0);
  u64 highest = cold_until(page, MIN(a->end, first->end));
  u64 fresh = starts_zero(first) ? page_down(freshly_heated / 2) : 0;
  u64 spread = MIN(MAX(MAX(2 * (last_end - last_start), fresh), PAGE_SIZE), MAX_SPREAD);
  u64 start = page, end = page + PAGE_SIZE;
  if (start - last_end <= 2 * PAGE_SIZE) end = MIN(start + spread, highest);
  else if (last_start - end <= 2 * PAGE_SIZE) start = end - MIN(spread, end - lowest);
  else if (fresh) {
    start -= MIN(page_down(MIN(fresh, MAX_SPREAD) / 2), start - lowest);
    end = MIN(start + MIN(fresh, MAX_SPREAD), highest);
  }
  last_start = start;
  last_end = end;
  if (starts_zero(first)) freshly_heated += end - start;
  heat(first, start, end, access_of(a));
}

int resolve_fault(u64 addr, u8 access) {
  const struct area *a = area_at(current_areas(), addr);
  u64 page = page_down(addr);
  if (!a || !is_tracked(a)) return SIGSEGV;
  if (a->kind == PAST_END) return a->prot & (access == PROT_READ ? PROT_RW : access) ? SIGBUS : SIGSEGV;
  if (!(access_of(a) & access) || cold_until(page, page + PAGE_SIZE) == page) return SIGSEGV;
  heat_around(page, a);
  return 0;
}

static void put_back(const struct area *a) {
  EACH_AREA(first, &layout.areas, a->start, a->end) {
    struct area part = clipped(first, a->start, a->end);
    change_cold_pages(first, part, access_of(a), access_of(first));
    set_hot_access(part.start, part.end, access_of(first));
  }
}

// The areas themselves go back with the kernel's arena, afterwards.
void restore_memory(void) {
  load_keys(); // the run may have ended in a signal handler
  for (const struct area *a = own.list; a < own.list + own.count; a++) {
    if (a->kind == REAL) sys(munmap, a->start, a->end - a->start);
    else if (a->altered && !(access_of(a) & PROT_WRITE) && !leave_soiled(a->start, a->end))
      set_hot_access(a->start, a->end, PROT_RW);
  }
  bool deals_anew = keys_are_used_up();
  if (deals_anew) lift_veils(0, USER_END);
  restore_pages(deals_anew);
  for (const struct area *a = own.list; a < own.list + own.count; a++)
    if (a->altered && a->kind != REAL) put_back(a);
}
