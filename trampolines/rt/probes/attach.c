// Takes the rewritten modules into the campaign: their state becomes shared memory, and their probes lead here.
#include "../run/process.h"
#include "probes.h"

static bool has_snapshot;

// Puts a second mapping of some shared memory over part of a module.
static void share(u64 offset, u64 start, u64 end) {
  sys(mremap, SHARED(offset), 0, end - start, MREMAP_MAYMOVE | MREMAP_FIXED, start);
}

static void attach_as(u32 index, const struct header *h, bool is_late) {
  const struct slot *slot = &setup.modules[index];
  u64 bias = bias_of(h);
  modules[index] = (struct module){
      .header = h,
      .bias = bias,
      .start = bias + h->original,
      .copy = bias + h->copy,
      .end = bias + h->end,
      .state = (struct state *)(bias + h->state),
      .recents = (struct recent *)(bias + slot->recents),
      .is_late = is_late,
  };
  share(slot->state, bias + h->state, bias + h->counters);
  share(setup.counters + slot->first_counter, bias + h->counters, bias + h->stubs);
  share(slot->stubs, bias + h->stubs, bias + h->state_end);
  sys(mprotect, bias + h->stubs, h->state_end - h->stubs, PROT_READ | PROT_EXEC);
  sys(mprotect, h, page_up(h->end) - h->addr, PROT_RWX);
  *(hook_fn **)(bias + slot->hook) = on_probe;
  control->loaded[index] = true;
}

// Returns setup.module_count for a module of another rewrite.
static u32 index_of(const struct header *h) {
  for (u32 i = own_files->module; i < own_files->module + own_files->module_count; i++)
    if (setup.modules[i].id == h->id) return i;
  return setup.module_count;
}

// A module that comes late may go again, so its counters are read through shared memory, where no write to them shows.
static void scan_counters(u32 index) {
  const struct header *h = modules[index].header;
  u64 first = (u64)SHARED(setup.counters + setup.modules[index].first_counter);
  for (u64 at = 0; at < h->stubs - h->counters; at += PAGE_SIZE) counters_fault(first + at);
}

// Counters that are watched through the module's first mapping would miss what a second one counts.
static void attach_for_this_run(u32 index, const struct header *h) {
  static bool is_scanned[MAX_MODULES];
  if (modules[index].header && !modules[index].is_late) step_aside(REASON_LIBRARY, 0);
  lend_place(index);
  attach_as(index, h, true);
  if (!is_scanned[index]) scan_counters(index);
  is_scanned[index] = true;
  patch_fleeting_module(&modules[index]);
}

static hook_fn *attach_later(const struct header *h) {
  u32 index = index_of(h);
  if (index == setup.module_count) return NULL;
  if (has_snapshot) {
    attach_for_this_run(index, h);
  } else {
    attach_as(index, h, true);
    patch_module(&modules[index]);
  }
  return on_probe;
}

static void attach_loaded(const struct header *h, void *context) {
  (void)context;
  u32 index = index_of(h);
  if (index == setup.module_count) return;
  attach_as(index, h, false);
  place_counters((u8 *)(bias_of(h) + h->counters), h->stubs - h->counters, setup.modules[index].first_counter);
}

void attach_modules(const struct header *program) {
  place_counters(SHARED(setup.counters), setup.counter_count, 0);
  each_loaded_module(program, attach_loaded, NULL);
  control->door.attach = (u64)attach_later;
}

static void mark_loaded(const struct header *h, void *loaded) {
  u32 index = index_of(h);
  if (index < setup.module_count && modules[index].header == h) ((bool *)loaded)[index] = true;
}

void drop_unloaded_modules(void) {
  bool loaded[MAX_MODULES] = {0};
  each_loaded_module(own_program()->header, mark_loaded, loaded);
  for (u32 i = 0; i < setup.module_count; i++) {
    if (!modules[i].is_late || loaded[i]) continue;
    forget_patches(&modules[i]);
    modules[i] = (struct module){0};
  }
}

void settle_modules(void) {
  for (u32 i = 0; i < setup.module_count; i++)
    if (modules[i].is_late) scan_counters(i);
  watch_modules();
  has_snapshot = true;
}
