// Tells whether memory can be read, where a fault could not be caught.
#include "run.h"

static u64 known_pages[64];

void forget_readable(void) { zero(known_pages, sizeof known_pages); }

bool readable(u64 addr, u64 size) {
  if (addr < PAGE_SIZE || addr >= USER_END) return false;
  for (u64 page = page_down(addr); page < addr + size; page += PAGE_SIZE) {
    u64 *known = &known_pages[page / PAGE_SIZE % LENGTH(known_pages)];
    if (*known != page && !page_is_readable(page)) return false;
    *known = page;
  }
  return true;
}
