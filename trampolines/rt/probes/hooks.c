// What probes ask of the runtime during a run. This runs on the program's stack, which may be small.
#include "probes.h"
#include "threads.h"

enum { SIZE_BITS = 4 }; // of the id of a comparison

static const struct module *module_of(const struct header *h) {
  const struct module *m = modules;
  while (m->header != h) m++;
  return m;
}

static void count(u64 counter) {
  for (u32 i = setup.module_count; i-- > 0;)
    if (counter >= setup.modules[i].first_counter) {
      u8 *counters = (u8 *)(modules[i].bias + modules[i].header->counters);
      counters[counter - setup.modules[i].first_counter] |= 1;
      return;
    }
}

void on_probe(struct probe *p, const struct header *h) {
  const struct module *m = module_of(h);
  u32 id = p->tag & ((1 << HOOK_SHIFT) - 1);
  switch ((u32)p->tag >> HOOK_SHIFT) {
  case HOOK_ENTER:
    return log_entry(m, id, (u64 *)((u8 *)&p->a + RED_ZONE), p);
  case HOOK_TRIPWIRE:
    return hit_tripwire(((u8 *)(m->state + 1))[id], place_in(m, id));
  case HOOK_JUMP:
    return log_jump(m, id, p->a);
  case HOOK_FRONTIER:
    if ((i64)p->a >= 0) count(p->a);
    return hit_tripwire(id, p->b);
  case HOOK_TARGET:
    return mark_target(id);
  case HOOK_DISARM:
    return set_armed(0);
  case HOOK_THREAD:
    return log_start(m, EDGE_THREAD, id, p->a, p->b);
  case HOOK_HANDLER:
    return log_start(m, EDGE_HANDLER, id, p->a, p->b);
  case HOOK_WAIT:
    return note_wait(id);
  case HOOK_COMPARE:
    return log_numbers(id >> SIZE_BITS, id % (1 << SIZE_BITS), p->a, p->b);
  case HOOK_STRINGS:
    return log_strings(id, p->a, p->b, p->rdx);
  case HOOK_VALUE:
    return count_values(id >> SIZE_BITS, id % (1 << SIZE_BITS), p->a, p->b);
  }
}
