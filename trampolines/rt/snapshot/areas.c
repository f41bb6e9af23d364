// Ordered lists of areas.
#include "memory.h"

struct area *area_from(const struct areas *all, u64 addr) {
  u32 low = 0, high = all->count;
  while (low < high) {
    u32 middle = (low + high) / 2;
    if (all->list[middle].end > addr) high = middle;
    else low = middle + 1;
  }
  return all->list + low;
}

struct area *area_at(const struct areas *all, u64 addr) {
  struct area *a = area_from(all, addr);
  return a < all->list + all->count && a->start <= addr ? a : NULL;
}

static bool continues(const struct area *a, const struct area *b) {
  return a->end == b->start && a->origin == b->origin && a->kind == b->kind && a->prot == b->prot &&
         a->shared == b->shared && a->altered == b->altered && a->dark == b->dark;
}

// Puts some areas in the place of those from first up to last.
static void splice_areas(struct areas *all, struct area *first, struct area *last, const struct area *others, u32 count) {
  u64 following = all->list + all->count - last;
  move(first + count, last, following * sizeof *last);
  for (u32 i = 0; i < count; i++) first[i] = others[i];
  all->count = first + count + following - all->list;
}

static void replace(struct areas *all, u64 start, u64 end, const struct area *with) {
  // The neighbours that touch the range are taken out too, to be joined with what is put in.
  struct area *first = area_from(all, start ? start - 1 : 0), *last = first;
  while (last < all->list + all->count && last->start <= end) last++;
  struct area pieces[1 + MOST_ADDED];
  u32 count = 0;
  if (first < last && first->start < start) pieces[count++] = clipped(first, 0, start);
  if (with && count && continues(&pieces[0], with)) pieces[0].end = end;
  else if (with) pieces[count++] = *with;
  if (first < last && last[-1].end > end) {
    struct area after = clipped(last - 1, end, ~0UL);
    if (count && continues(&pieces[count - 1], &after)) pieces[count - 1].end = after.end;
    else pieces[count++] = after;
  }
  splice_areas(all, first, last, pieces, count);
}

void put_area(struct areas *all, struct area a) { replace(all, a.start, a.end, &a); }

void drop_areas(struct areas *all, u64 start, u64 end) { replace(all, start, end, NULL); }
