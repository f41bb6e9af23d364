// Finds glibc among what the loader has loaded, and its symbols.
#include "glibc.h"

const struct link_map *find_glibc(const struct link_map *first) {
  for (const struct link_map *file = first; file; file = file->l_next)
    if (file->l_name && same_text(base_name(file->l_name), "libc.so.6"))
      return dynamic_value(file->l_ld, HEADER_TAG) ? NULL : file;
  return NULL;
}

static void take_first(Elf64_Sym *symbol, void *context) {
  const Elf64_Sym **first = context;
  if (!*first) *first = symbol;
}

void *symbol_of(const struct link_map *library, const char *name) {
  const Elf64_Sym *symbol = NULL;
  each_definition(library, name, take_first, &symbol);
  return symbol ? (void *)(library->l_addr + symbol->st_value) : NULL;
}
