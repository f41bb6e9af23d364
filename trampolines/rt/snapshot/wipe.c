// Makes pages read as zero, for a new mapping or for MADV_DONTNEED.
//
// A thread that exits asks this for its whole stack, of which it has used a few pages. A cold page has the bytes
// that it had at the snapshot, so one that is once seen to be zero never needs wiping.
#include "memory.h"

enum {
  MAX_BLANKS = 4096,
  MAX_EXAMINED = 256 << 20,     // at one time
  MAX_WIPED = 4096 * PAGE_SIZE, // of cold pages that are not zero
};

static struct area blank_list[MAX_BLANKS];
static struct areas blanks = {blank_list, 0, MAX_BLANKS}; // what was zero at the snapshot, as far as is known

bool is_zero_page(u64 page) {
  for (const u64 *w = (const u64 *)page; w < (const u64 *)(page + PAGE_SIZE); w += 8)
    if (w[0] | w[1] | w[2] | w[3] | w[4] | w[5] | w[6] | w[7]) return false;
  return true;
}

static bool note_blank(u64 start, u64 end) {
  if (blanks.count + MOST_ADDED > blanks.capacity) return false;
  put_area(&blanks, (struct area){.start = start, .end = end});
  return true;
}

// Takes cold pages that may or may not be zero.
static void heat_unless_zero(const struct area *first, u64 start, u64 end) {
  bool can_read = first->kind == ANONYMOUS && !first->dark; // a file may have been cut short
  if (end - start > (can_read ? MAX_EXAMINED : MAX_WIPED)) step_aside(REASON_LIMIT, 0);
  u64 heated = 0;
  for (u64 stop; start < end; start = stop) {
    bool is_blank = can_read && is_zero_page(start);
    stop = can_read ? start + PAGE_SIZE : end;
    while (stop < end && is_zero_page(stop) == is_blank) stop += PAGE_SIZE;
    if (is_blank && note_blank(start, stop)) continue;
    heated += stop - start;
    if (heated > MAX_WIPED) step_aside(REASON_LIMIT, 0);
    heat(first, start, stop, PROT_RW);
  }
}

static void heat_filled_pages(const struct area *first, u64 start, u64 end) {
  while (start < end) {
    const struct area *blank = area_from(&blanks, start);
    u64 next_blank = blank < blanks.list + blanks.count ? blank->start : end;
    if (next_blank <= start) {
      start = blank->end;
      continue;
    }
    u64 stop = cold_until(start, MIN(next_blank, end));
    if (start < stop) heat_unless_zero(first, start, stop);
    start = MAX(stop, start + PAGE_SIZE);
  }
}

bool is_wiped(u64 start, u64 end) {
  EACH_AREA(first, &layout.areas, start, end) {
    const struct area *blank = area_at(&blanks, MAX(first->start, start));
    if (!starts_zero(first) && (!blank || blank->end < MIN(first->end, end))) return false;
  }
  return cold_until(start, end) == end;
}

void wipe(u64 start, u64 end) {
  EACH_AREA(first, &layout.areas, start, end)
    if (!starts_zero(first)) heat_filled_pages(first, MAX(first->start, start), MIN(first->end, end));
  for (const struct hot *h = hot_from(start); h < hot + hot_count && h->addr < end; h++) zero((void *)h->addr, PAGE_SIZE);
}
