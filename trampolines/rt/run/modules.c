// The rewritten modules, and places in them.
//
// A program may have hundreds of which a run enters few. So under the snapshot a module is asleep, and its state is out of
// reach, until a run first touches that. Only those that are awake cost each run anything.
#include "process.h"

struct module modules[MAX_MODULES];

const struct program_files *own_files = setup.launch.programs;

bool find_own_files(const struct header *program) {
  for (u32 i = 0; i < setup.launch.program_count; i++) {
    own_files = &setup.launch.programs[i];
    if (setup.modules[own_files->module].id == program->id) return true;
  }
  return false;
}

static bool is_watching;
static u16 awake[MAX_MODULES];
static u32 awake_count, armed_sets;
static bool is_awake[MAX_MODULES];

// The places that this run has taken for modules that it loaded.
static struct lent {
  u32 module;
  struct module before;
} lent[MAX_MODULES];
static u32 lent_count;

const struct module *module_of_copy(u64 addr) {
  for (u32 i = 0; i < setup.module_count; i++)
    if (within(addr, modules[i].copy, modules[i].end)) return &modules[i];
  return NULL;
}

u64 place_in(const struct module *m, u64 value) { return (u64)(m - modules + 1) << PLACE_SHIFT | value; }

u64 place_of(u64 addr) {
  for (const struct module *m = modules; m < modules + setup.module_count; m++)
    if (within(addr, m->start, m->end)) return place_in(m, addr - m->bias);
  return address_part(addr);
}

// A module that is not loaded has its state all the same: a run may load it. One that came late may go again.
struct state *state_of(u32 module) {
  const struct module *m = &modules[module];
  return m->state && !m->is_late ? m->state : SHARED(setup.modules[module].state);
}

static u32 count_awake(void) { return is_watching ? awake_count : setup.module_count; }
static struct state *awake_state(u32 index) { return state_of(is_watching ? awake[index] : index); }

void set_armed(u64 sets) {
  armed_sets = sets;
  for (u32 i = 0; i < count_awake(); i++) awake_state(i)->armed = sets;
}

void reset_states(u32 armed) {
  armed_sets = armed;
  for (u32 i = 0; i < count_awake(); i++) *awake_state(i) = (struct state){.armed = armed};
}

u64 finish_modules(void) {
  u64 length = 0;
  for (u32 i = 0; i < count_awake(); i++) length += awake_state(i)->length;
  for (; lent_count; lent_count--) modules[lent[lent_count - 1].module] = lent[lent_count - 1].before;
  return length;
}

void watch_modules(void) {
  is_watching = true;
  for (u32 i = 0; i < setup.module_count; i++)
    if (modules[i].header) sys(mprotect, modules[i].state, PAGE_SIZE, PROT_NONE);
}

static void wake(u32 module) {
  if (is_awake[module]) return;
  if (modules[module].header) sys(mprotect, modules[module].state, PAGE_SIZE, PROT_RW);
  is_awake[module] = true;
  awake[awake_count++] = module;
  *state_of(module) = (struct state){.armed = armed_sets};
}

bool wake_module(u64 addr) {
  for (u32 i = 0; i < setup.module_count; i++)
    if (!is_awake[i] && modules[i].header && page_down(addr) == (u64)modules[i].state) {
      wake(i);
      return true;
    }
  return false;
}

void lend_place(u32 module) {
  wake(module);
  for (u32 i = 0; i < lent_count; i++)
    if (lent[i].module == module) return;
  lent[lent_count++] = (struct lent){module, modules[module]};
}
