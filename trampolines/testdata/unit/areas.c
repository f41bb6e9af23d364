// Lists of areas, against a plain array of pages.
#include "unit.h"

#include "../../rt/snapshot/memory.h"

enum { PAGES = 40, NONE = 0 };

static void compare(const struct areas *all, const u32 *origins) {
  u32 stretches = 0;
  for (u64 page = 0; page < PAGES; page++) {
    const struct area *a = area_at(all, page * PAGE_SIZE);
    EXPECT(a ? a->origin : NONE, origins[page]);
    stretches += origins[page] != NONE && (!page || origins[page - 1] != origins[page]);
  }
  EXPECT(all->count, stretches);
}

TEST(areas_are_split_and_joined) {
  struct area list[PAGES + MOST_ADDED];
  struct areas all = {list, 0, LENGTH(list)};
  u32 origins[PAGES] = {NONE};
  srand(1);
  for (int round = 0; round < 20000; round++) {
    u64 first = rand() % PAGES, last = first + 1 + rand() % MIN(PAGES - first, 6);
    last = MIN(last, PAGES);
    u32 origin = rand() % 4;
    if (origin == NONE) drop_areas(&all, first * PAGE_SIZE, last * PAGE_SIZE);
    else put_area(&all, (struct area){.start = first * PAGE_SIZE, .end = last * PAGE_SIZE, .origin = origin});
    for (u64 page = first; page < last; page++) origins[page] = origin;
    compare(&all, origins);
  }
}
