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

// The run counts the block's own counter only if it ends there, so that the way to it is not lost.
static void hit_frontier(u32 sets, i64 counter, u64 node) {
  if (!trips(sets)) return;
  if (counter >= 0) count(counter);
  trip(node);
}

static u8 *own_counters(void) { return SHARED(setup.counters); }

static bool has_passed(u64 counter) { return !counter || own_counters()[counter % OWN_COUNTERS]; }

static void hit_targets(u32 id, u64 after, u64 more) {
  u32 first = id & ~HOOK_VARIANT;
  if (id & HOOK_VARIANT && control->arm & ARM_LIKELY) {
    own_counters()[first % MAX_TARGETS] = 1;
    run->facts |= FACT_PASSED;
    return;
  }
  for (u32 target = first; target <= first + more && target < MAX_TARGETS && has_passed(after); target++) mark_target(target);
}

void on_probe(struct probe *p, const struct header *h) {
  const struct module *m = module_of(h);
  u32 id = p->tag & ((1 << HOOK_SHIFT) - 1);
  const u64 *sp = (const u64 *)((u8 *)(p + 1) + RED_ZONE); // of a probe that has passed two values
  switch ((u32)p->tag >> HOOK_SHIFT) {
  case HOOK_ENTER:
    return log_entry(m, id, (u64 *)((u8 *)&p->a + RED_ZONE), p);
  case HOOK_TRIPWIRE:
    if (trips(((u8 *)(m->state + 1))[id])) trip(place_in(m, id));
    return;
  case HOOK_JUMP:
    return log_jump(m, id, p->a);
  case HOOK_FRONTIER:
    return hit_frontier(id, p->a, p->b);
  case HOOK_EXIT:
    if (id & state_of(0)->armed && !is_on_detour(sp)) hit_frontier(id, p->a, p->b);
    return;
  case HOOK_TARGET:
    return hit_targets(id, p->a, p->b);
  case HOOK_STEP:
    if (has_passed(p->a)) own_counters()[id % OWN_COUNTERS] = 1;
    return;
  case HOOK_ACCESS:
    return count_access(id, p->a);
  case HOOK_DEPTH:
    return count_depth(id, sp);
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
    return id & HOOK_VARIANT ? log_argument(id & ~HOOK_VARIANT, p->a, p->b) : log_strings(id, p->a, p->b, p->rdx);
  case HOOK_VALUE:
    return count_values(id >> SIZE_BITS, id % (1 << SIZE_BITS), p->a, p->b);
  }
}
