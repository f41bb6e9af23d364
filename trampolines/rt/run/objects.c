// Reads the symbols and relocations of the objects that the loader has loaded, rewritten or not.
#include "process.h"

u64 dynamic_value(const Elf64_Dyn *entry, i64 tag) {
  for (; entry && entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag == tag) return entry->d_un.d_val;
  return 0;
}

// glibc's loader adds the bias to most of these, and musl's to none.
static void *table_of(const struct link_map *object, i64 tag) {
  u64 addr = dynamic_value(object->l_ld, tag);
  return (void *)(addr && addr < object->l_addr ? addr + object->l_addr : addr);
}

const struct link_map *loaded_objects(const struct header *program) {
  if (!program->dynamic) return NULL;
  const struct r_debug *debug = (void *)dynamic_value((void *)(bias_of(program) + program->dynamic), DT_DEBUG);
  return debug ? debug->r_map : NULL;
}

static u32 gnu_hash(const char *name) {
  u32 hash = 5381;
  for (; *name; name++) hash = 33 * hash + (u8)*name;
  return hash;
}

// A name has a definition for each of its versions. An object with no DT_GNU_HASH is taken to have none.
void each_definition(const struct link_map *object, const char *name, void (*visit)(Elf64_Sym *, void *), void *context) {
  const struct {
    u32 bucket_count, first_symbol, filter_words, filter_shift;
    u64 filter[];
  } *table = table_of(object, DT_GNU_HASH);
  if (!table || !table->bucket_count) return;
  Elf64_Sym *symbols = table_of(object, DT_SYMTAB);
  const char *strings = table_of(object, DT_STRTAB);
  const u32 *buckets = (const u32 *)(table->filter + table->filter_words), *chains = buckets + table->bucket_count;
  for (u32 i = buckets[gnu_hash(name) % table->bucket_count]; i; i++) {
    if (symbols[i].st_shndx != SHN_UNDEF && same_text(strings + symbols[i].st_name, name)) visit(&symbols[i], context);
    if (chains[i - table->first_symbol] & 1) return; // it ends its chain
  }
}

static void take_function(Elf64_Sym *symbol, void *value) {
  if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC) *(u64 *)value = symbol->st_value;
}

const struct link_map *find_symbol(const struct link_map *first, const char *name, u64 *addr) {
  for (const struct link_map *object = first; object; object = object->l_next) {
    u64 value = 0;
    each_definition(object, name, take_function, &value);
    *addr = object->l_addr + value;
    if (value) return object;
  }
  return NULL;
}

static void visit_slots(const struct link_map *object, i64 table, i64 size, u64 skipped, void (*visit)(u64 *)) {
  const Elf64_Rela *relocations = table_of(object, table);
  u64 count = dynamic_value(object->l_ld, size) / sizeof *relocations;
  for (u64 i = skipped; i < count; i++) {
    u32 type = ELF64_R_TYPE(relocations[i].r_info);
    if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64)
      visit((u64 *)(object->l_addr + relocations[i].r_offset));
  }
}

void each_call_slot(const struct link_map *object, void (*visit)(u64 *slot)) {
  visit_slots(object, DT_JMPREL, DT_PLTRELSZ, 0, visit);
}

void each_import_slot(const struct link_map *object, void (*visit)(u64 *slot)) {
  each_call_slot(object, visit);
  visit_slots(object, DT_RELA, DT_RELASZ, dynamic_value(object->l_ld, DT_RELACOUNT), visit);
}

bool overwrite(void *at, const void *bytes, u64 size, int prot) {
  u64 start = page_down((u64)at), length = page_up((u64)at + size) - start;
  if (failed(sys(mprotect, start, length, prot | PROT_WRITE))) return false;
  copy(at, bytes, size);
  sys(mprotect, start, length, prot);
  return true;
}
