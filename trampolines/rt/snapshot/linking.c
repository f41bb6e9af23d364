// Reads what the loader has loaded: files, their symbols, and the slots that their calls go through.
#include "glibc.h"

#include <elf.h>
#include <link.h>

static u64 value_of(const Elf64_Dyn *entry, i64 tag) {
  for (; entry && entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag == tag) return entry->d_un.d_val;
  return 0;
}

// The loader has added the bias already, unless the dynamic section is read-only.
static void *table_of(const struct link_map *file, i64 tag) {
  u64 addr = value_of(file->l_ld, tag);
  return (void *)(addr && addr < file->l_addr ? file->l_addr + addr : addr);
}

const struct link_map *first_loaded(const struct header *program) {
  if (!program->dynamic) return NULL;
  const struct r_debug *debug = (void *)value_of((void *)(bias_of(program) + program->dynamic), DT_DEBUG);
  return debug ? debug->r_map : NULL;
}

const struct link_map *find_glibc(const struct link_map *first) {
  for (const struct link_map *file = first; file; file = file->l_next)
    if (file->l_name && same_text(base_name(file->l_name), "libc.so.6"))
      return value_of(file->l_ld, HEADER_TAG) ? NULL : file;
  return NULL;
}

// The start of DT_GNU_HASH. A filter follows, then the buckets, then a hash for each symbol, whose low bit ends a chain.
struct gnu_hash {
  u32 buckets, first_symbol, filter_words, filter_shift;
  u64 filter[];
};

static u32 hash_of(const char *name) {
  u32 hash = 5381;
  for (; *name; name++) hash = 33 * hash + (u8)*name;
  return hash;
}

void *symbol_of(const struct link_map *library, const char *name) {
  const struct gnu_hash *table = table_of(library, DT_GNU_HASH);
  const Elf64_Sym *symbols = table_of(library, DT_SYMTAB);
  const char *names = table_of(library, DT_STRTAB);
  if (!table || !table->buckets) return NULL;
  const u32 *buckets = (const u32 *)(table->filter + table->filter_words), *hashes = buckets + table->buckets;
  for (u32 i = buckets[hash_of(name) % table->buckets]; i; i++) {
    if (same_text(names + symbols[i].st_name, name)) return (void *)(library->l_addr + symbols[i].st_value);
    if (hashes[i - table->first_symbol] & 1) break;
  }
  return NULL;
}

void each_call_slot(const struct link_map *first, void (*visit)(u64 *slot)) {
  for (const struct link_map *file = first; file; file = file->l_next) {
    const Elf64_Rela *list = table_of(file, DT_JMPREL);
    for (u64 i = 0, count = value_of(file->l_ld, DT_PLTRELSZ) / sizeof *list; list && i < count; i++)
      if (ELF64_R_TYPE(list[i].r_info) == R_X86_64_JUMP_SLOT) visit((u64 *)(file->l_addr + list[i].r_offset));
  }
}
