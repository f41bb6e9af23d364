// Takes the rewritten modules into the campaign: their state becomes shared memory, and their probes lead here.
#include "probes.h"

static bool refusing;

// Puts a second mapping of some shared memory over part of a module.
static void share(u64 offset, u64 start, u64 end) {
  sys(mremap, SHARED(offset), 0, end - start, MREMAP_MAYMOVE | MREMAP_FIXED, start);
}

static void attach_as(u32 index, const struct header *h) {
  const struct slot *slot = &setup.modules[index];
  u64 bias = bias_of(h);
  modules[index] = (struct module){
      .header = h,
      .bias = bias,
      .copy = bias + h->copy,
      .end = bias + h->end,
      .state = (struct state *)(bias + h->state),
      .recents = (struct recent *)(bias + slot->recents),
  };
  share(slot->state, bias + h->state, bias + h->counters);
  share(setup.counters + slot->first_counter, bias + h->counters, bias + h->stubs);
  share(slot->stubs, bias + h->stubs, bias + h->state_end);
  sys(mprotect, bias + h->stubs, h->state_end - h->stubs, PROT_READ | PROT_EXEC);
  sys(mprotect, h, page_up(h->end) - h->addr, PROT_RWX);
  *(hook_fn **)(bias + slot->hook) = on_probe;
  place_counters((u8 *)(bias + h->counters), h->stubs - h->counters, slot->first_counter);
  control->loaded[index] = true;
}

// Returns NULL for a module of another rewrite.
static const struct module *attach(const struct header *h) {
  for (u32 i = 0; i < setup.module_count; i++)
    if (setup.modules[i].id == h->id) {
      attach_as(i, h);
      return &modules[i];
    }
  return NULL;
}

static hook_fn *attach_later(const struct header *h) {
  if (refusing) step_aside(REASON_LIBRARY, 0);
  const struct module *m = attach(h);
  if (!m) return NULL;
  patch_module(m);
  return on_probe;
}

static void attach_loaded(const struct header *h, void *context) {
  (void)context;
  attach(h);
}

void attach_modules(const struct header *program) {
  place_counters(SHARED(setup.counters), setup.counter_count, 0);
  each_loaded_module(program, attach_loaded, NULL);
  control->door.attach = (u64)attach_later;
}

void refuse_modules(void) { refusing = true; }
