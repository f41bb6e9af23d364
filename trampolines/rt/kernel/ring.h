// A list whose links lie inside its members. The head is a link too, so no step has a special case.
#pragma once
#include "../base/sys.h"

struct ring {
  struct ring *next, *previous;
};

#define MEMBER_OF(link, type, field) ((type *)((u8 *)(link) - offsetof(type, field)))

static inline void clear_ring(struct ring *r) { r->next = r->previous = r; }
static inline bool is_alone(const struct ring *r) { return r->next == r; }

static inline void link_after(struct ring *place, struct ring *r) {
  r->previous = place;
  r->next = place->next;
  place->next->previous = r;
  place->next = r;
}

static inline void leave_ring(struct ring *r) {
  r->previous->next = r->next;
  r->next->previous = r->previous;
  clear_ring(r);
}
