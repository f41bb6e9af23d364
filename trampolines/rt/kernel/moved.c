// Instructions that have been moved to make room for a jump to the runtime.
// A thread that waits may still have the old address, and a signal's frame must show it, since unwinders know no other.
#include "scheduler.h"
#include "thread.h"

enum { SLOTS = 8192 }; // more than twice the shortcuts for which there is room

struct move {
  u64 from, to;
};
static struct move forward[SLOTS], backward[SLOTS];

static struct move *slot_of(struct move *table, u64 from) {
  for (u64 i = mix(from);; i++) {
    struct move *m = &table[i % SLOTS];
    if (m->from == from || !m->from) return m;
  }
}

static u64 look_up(struct move *table, u64 pc) {
  const struct move *m = slot_of(table, pc);
  return m->from ? m->to : pc;
}

void note_moved_instruction(u64 from, u64 to) {
  *slot_of(forward, from) = (struct move){from, to};
  *slot_of(backward, to) = (struct move){to, from};
}

u64 actual_pc(u64 pc) { return look_up(forward, pc); }
u64 nominal_pc(u64 pc) { return look_up(backward, pc); }
