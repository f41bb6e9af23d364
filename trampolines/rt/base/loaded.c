// Finds the rewritten modules among those that the loader has loaded.
#include "base.h"

#include <elf.h>
#include <link.h>

static u64 dynamic_value(const Elf64_Dyn *entry, i64 tag) {
  for (; entry && entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag == tag) return entry->d_un.d_val;
  return 0;
}

void each_loaded_module(const struct header *program, void (*visit)(const struct header *, void *), void *context) {
  visit(program, context);
  if (!program->dynamic) return;
  const struct r_debug *debug = (void *)dynamic_value((void *)(bias_of(program) + program->dynamic), DT_DEBUG);
  for (const struct link_map *map = debug ? debug->r_map : NULL; map; map = map->l_next) {
    u64 addr = dynamic_value(map->l_ld, HEADER_TAG);
    const struct header *h = (const void *)(map->l_addr + addr);
    if (addr && h != program) visit(h, context);
  }
}
