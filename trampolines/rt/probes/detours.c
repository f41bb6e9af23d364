// Tells on whose behalf a function runs: whether some call on the stack can still come back to the way to a target.
// A return address that an earlier call has left behind may be taken for a live one. That only lets a run go on.
#include "probes.h"

static bool is_detour(u64 addr) {
  const struct module *m = module_of_copy(addr);
  if (!m) return false;
  u64 call = place_in(m, addr - 1 - m->bias);
  u32 low = 0, high = MIN(control->detour_count, MAX_DETOURS);
  while (low < high) {
    u32 middle = (low + high) / 2;
    if (call >= control->detours[middle].end) low = middle + 1;
    else if (call < control->detours[middle].start) high = middle;
    else return true;
  }
  return false;
}

// Only the outermost such call is sure to be listed, so the search starts at the top.
bool is_on_detour(const u64 *sp) {
  static struct {
    const u64 *word;
    u64 value;
    u32 version;
  } last;
  if (stack_top - (u64)sp >= stack_size) return true; // nothing is known of another stack
  if (last.word >= sp && *last.word == last.value && last.version == control->detour_version) return true;
  for (const u64 *word = (const u64 *)stack_top - 1; word >= sp; word--)
    if (*word && is_detour(*word)) {
      last = (typeof(last)){word, *word, control->detour_version};
      return true;
    }
  return false;
}
