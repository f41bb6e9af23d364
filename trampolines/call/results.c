// Prints what the calls have given back, so that two builds can be compared. Addresses differ between those, and are left out.
#include "call.h"

enum { SHOWN_WORDS = 32 }; // of each "out"

static bool is_address(u64 value) { return value >> 40 && !(value >> 47); }

static void show_out(u32 call, u32 argument, const u64 *words) {
  for (u32 i = 0; i < SHOWN_WORDS; i++)
    if (words[i] && !is_address(words[i])) printf("call %u, argument %u, word %u: %#lx\n", call + 1, argument + 1, i, (unsigned long)words[i]);
}

// Only the lower half of a result is sure to be set.
void show_results(const struct step *steps, const u64 *results, u32 count) {
  for (u32 i = 0; i < count; i++) {
    const struct step *s = &steps[i];
    if (s->is_named && is_address(results[i])) printf("call %u gives an address\n", i + 1);
    else if (s->is_named) printf("call %u gives %d\n", i + 1, (int)results[i]);
    for (u32 k = 0; k < s->count; k++)
      if (s->arguments[k].kind == OUT) show_out(i, k, (const u64 *)s->arguments[k].value);
  }
}
