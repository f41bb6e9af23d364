// Maps and unmaps memory. A run's heap and its usual mappings lie in room that was set aside,
// and take no system call. Other mappings are real, and are removed after the run.
#include "../run/notices.h"
#include "memory.h"

enum {
  UNSEEN = MAP_NORESERVE | MAP_POPULATE | MAP_STACK | MAP_DENYWRITE, // flags that change nothing the program could see
  MAX_POOLED_RESERVATION = 128 << 20, // with no access; glibc makes one such for each thread that allocates
  UNDERSTOOD = MAP_TYPE | MAP_ANONYMOUS | MAP_FIXED | MAP_FIXED_NOREPLACE | UNSEEN,
};

static RESTORED u64 moved_break; // 0 until the run moves it

// Takes what the real kernel said to a request for so much private, writable memory.
// It counts the hot pages that earlier runs left, so a refusal holds only if it would hold for any process.
i64 judge_refusal(i64 result, u64 size) {
  if (result != -ENOMEM || !size || layout.data_limit == USER_END) return result;
  if (size <= layout.data_limit) step_aside(REASON_LIMIT, 0);
  run->facts |= FACT_REFUSED_MEMORY;
  return result;
}

static i64 map_really(const struct mapping *m, u64 addr) {
  if (m->flags & (MAP_GROWSDOWN | MAP_HUGETLB)) step_aside(REASON_MEMORY, SYS_mmap); // its size would not be known
  struct area a = {.prot = m->prot & PROT_RWX, .shared = (m->flags & MAP_TYPE) != MAP_PRIVATE};
  prepare_real_change();
  struct mapping placed = *m;
  placed.addr = addr;
  i64 result = map_for_real(&placed);
  if (failed(result)) return judge_refusal(result, a.prot & PROT_WRITE && !a.shared ? m->size : 0);
  a.start = result;
  a.end = result + page_up(m->size);
  note_real_area(a);
  return result;
}

// Makes a tracked range writable and zero, as a new mapping.
static void clear(struct area a) {
  bool is_zero = kinds_in(a.start, a.end) == 1 << VACANT;
  EACH_AREA(first, &layout.areas, a.start, a.end)
    if (first->shared) step_aside(REASON_MEMORY, SYS_mmap);
  a.prot = PROT_RW;
  change_area(a);
  if (!is_zero) wipe(a.start, a.end);
}

static void fill(struct area a, const struct mapping *m) {
  u64 size = m->offset < m->contents_size ? MIN(m->contents_size - m->offset, a.end - a.start) : 0;
  struct area inside = clipped(&a, 0, a.start + page_up(size)), past = clipped(&a, inside.end, a.end);
  if (size) {
    clear(inside);
    copy((void *)a.start, m->contents + m->offset, size);
    if (a.prot != PROT_RW) change_area(inside);
  }
  past.kind = PAST_END;
  if (past.start < past.end) change_area(past);
}

static i64 map_tracked(const struct mapping *m, u64 addr) {
  struct area a = {.start = addr, .end = addr + page_up(m->size), .origin = new_origin(), .prot = m->prot};
  a.kind = m->contents ? OF_FILE : ANONYMOUS;
  a.shared = (m->flags & MAP_TYPE) != MAP_PRIVATE;
  if (m->contents) {
    fill(a, m);
    return addr;
  }
  bool is_zero = kinds_in(a.start, a.end) == 1 << VACANT;
  if (!is_zero) clear(a);
  if (is_zero || a.prot != PROT_RW) change_area(a);
  return addr;
}

// Returns 0 if the pool has no room. A page is left out after each mapping, to catch overruns.
static u64 find_room(u64 size) {
  if (layout.pool_start == layout.pool_end) return 0;
  const struct area *a = area_at(current_areas(), layout.pool_end - 1);
  while (is_vacant(a) && a->start > layout.pool_start) a--;
  u64 addr = is_vacant(a) ? layout.pool_start : a->end + PAGE_SIZE;
  return addr + size < layout.pool_end ? addr : 0;
}

static bool can_track(const struct mapping *m) {
  u64 type = m->flags & MAP_TYPE;
  if (m->flags & ~UNDERSTOOD || m->prot & ~PROT_RW) return false;
  if (m->contents) return (type == MAP_PRIVATE || (type == MAP_SHARED && !(m->prot & PROT_WRITE))) && m->offset < USER_END;
  return m->flags & MAP_ANONYMOUS && type == MAP_PRIVATE;
}

static i64 map_anywhere(const struct mapping *m) {
  if (!can_track(m)) return map_really(m, 0);
  if (m->prot & PROT_WRITE && overruns_data_limit(page_up(m->size))) return -ENOMEM;
  bool suits_pool = m->contents || m->size <= (m->prot ? MAX_POOLED : MAX_POOLED_RESERVATION);
  u64 addr = suits_pool ? find_room(page_up(m->size)) : 0;
  return addr ? map_tracked(m, addr) : map_really(m, 0);
}

static i64 place_mapping(const struct mapping *m) {
  bool fixed = m->flags & (MAP_FIXED | MAP_FIXED_NOREPLACE);
  if (!m->size) return -EINVAL;
  if (m->size > USER_END || m->addr > USER_END - page_up(m->size) || (fixed && m->addr % PAGE_SIZE))
    return map_really(m, fixed ? m->addr : 0); // a fixed one is refused
  u64 addr = page_down(m->addr);
  if (!fixed && !addr) return map_anywhere(m);
  u32 kinds = kinds_in(addr, addr + page_up(m->size));
  if (!(kinds & ~UNTRACKED)) return map_really(m, m->addr);
  if (!fixed && kinds & ~UNMAPPED) return map_anywhere(m);
  if (!can_track(m) || kinds & (1 << OURS | 1 << STACK_ROOM)) step_aside(REASON_MEMORY, SYS_mmap);
  if (m->flags & MAP_FIXED_NOREPLACE && kinds & ~UNMAPPED) return -EEXIST;
  if (kinds & UNTRACKED) step_aside(REASON_MEMORY, SYS_mmap);
  return map_tracked(m, addr);
}

i64 map_memory(const struct mapping *m) {
  i64 result = place_mapping(m);
  if (result == -ENOMEM && m->flags & MAP_NORESERVE && m->size < USER_END) note(NOTICE_RESERVED, 0, "");
  return result;
}

i64 unmap_memory(u64 start, u64 size) {
  if (start % PAGE_SIZE || !size || start > USER_END || size > USER_END - start) return -EINVAL;
  u64 end = page_up(start + size);
  if (kinds_in(start, end) & (1 << OURS | 1 << STACK_ROOM)) step_aside(REASON_MEMORY, SYS_munmap);
  for (struct area part; next_part(&part, start, end); start = part.end) {
    if (part.kind == REAL) {
      prepare_real_change();
      if (failed(sys(munmap, part.start, part.end - part.start))) step_aside(REASON_MEMORY, SYS_munmap);
      forget_real_areas(part.start, part.end);
    } else if (!is_vacant(&part)) {
      change_area((struct area){.start = part.start, .end = part.end, .kind = STALE});
    }
  }
  return 0;
}

// Linux keeps a page free between the heap and the next mapping.
static bool grow_heap(u64 start, u64 end) {
  if (overruns_data_limit(end - start)) return false;
  u32 kinds = kinds_in(start, end + PAGE_SIZE);
  if (kinds & (GAP | 1 << OURS)) step_aside(REASON_LIMIT, SYS_brk);
  if (kinds & ~UNMAPPED) return false;
  clear((struct area){.start = start, .end = end, .kind = ANONYMOUS});
  return true;
}

i64 move_break(u64 to) {
  u64 now = moved_break ? moved_break : layout.first_break;
  if (to < layout.lowest_break || to > USER_END) return now;
  u64 old_end = page_up(now), new_end = page_up(to);
  if (new_end > old_end && !grow_heap(old_end, new_end)) return now;
  if (new_end < old_end) {
    if (kinds_in(new_end, old_end) != 1 << ANONYMOUS) step_aside(REASON_MEMORY, SYS_brk); // versions of Linux differ
    unmap_memory(new_end, old_end - new_end);
  }
  moved_break = to;
  return to;
}
