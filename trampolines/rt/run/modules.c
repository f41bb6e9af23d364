// The rewritten modules, and places in them.
#include "run.h"

struct module modules[MAX_MODULES];

const struct module *module_of_copy(u64 addr) {
  for (u32 i = 0; i < setup.module_count; i++)
    if (within(addr, modules[i].copy, modules[i].end)) return &modules[i];
  return NULL;
}

u64 place_in(const struct module *m, u64 value) { return (u64)(m - modules + 1) << PLACE_SHIFT | value; }

u64 place_of(u64 addr) {
  for (const struct module *m = modules; m < modules + setup.module_count; m++)
    if (m->header && within(addr, m->bias + m->header->original, m->end)) return place_in(m, addr - m->bias);
  return address_part(addr);
}

// A module that is not loaded has its state all the same: a run may load it.
struct state *state_of(u32 module) {
  return modules[module].state ? modules[module].state : SHARED(setup.modules[module].state);
}

void set_armed(u64 sets) {
  for (u32 i = 0; i < setup.module_count; i++) state_of(i)->armed = sets;
}
