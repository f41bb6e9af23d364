// Keeps the modules' code in step with the fuzzer's patches. A patch keeps its slot, so only the slots that differ are touched.
#include "run.h"

// What this process has put in, by slot. Each process has its own records, as it has its own code.
static struct record {
  struct patch patch; // all zero if nothing is in
  u8 covered[sizeof(u64)];
} *records;
static u32 record_count, applied_version;

static void put(u8 *to, const u8 *bytes, u8 size) {
  for (u8 i = 0; i < size; i++) to[i] = bytes[i];
}

static bool are_same(const struct patch *a, const struct patch *b) {
  return a->place == b->place && *(const u64 *)a->bytes == *(const u64 *)b->bytes; // with the size
}

// Returns NULL unless the patch lies in a module that is loaded.
static const struct module *module_for(const struct patch *p) {
  u64 index = module_part(p->place) - 1;
  if (index >= setup.module_count || !modules[index].header || p->size > sizeof p->bytes) return NULL;
  const struct module *m = &modules[index];
  return within(m->bias + address_part(p->place), m->bias + m->header->original, m->end) ? m : NULL;
}

static u8 *code_at(const struct module *m, const struct patch *p) { return (u8 *)(m->bias + address_part(p->place)); }

// Such a patch is for an entry that was too uncertain to patch in the file. It is never taken out.
static bool is_in_original(const struct module *m, const struct patch *p) { return (u64)code_at(m, p) < m->copy; }

static void put_in(const struct module *m, const struct patch *p) {
  u8 *code = code_at(m, p);
  if (same(code, p->bytes, p->size)) return;
  if (is_in_original(m, p)) sys(mprotect, page_down((u64)code), page_up((u64)code + p->size) - page_down((u64)code), PROT_RWX);
  put(code, p->bytes, p->size);
}

static void take_out(struct record *r) {
  const struct module *m = module_for(&r->patch);
  if (m && !is_in_original(m, &r->patch)) put(code_at(m, &r->patch), r->covered, r->patch.size);
  r->patch = (struct patch){0};
}

static u32 patch_count(void) { return MIN(control->patch_count, MAX_PATCHES); }

// Puts in the patches that are not in yet: those of one module, or of all if it is NULL.
static void fill_slots(const struct module *only) {
  if (!records) {
    u64 size = MAX_PATCHES * sizeof *records;
    records = (void *)sys(mmap, PRIVATE_ADDR - size, size, PROT_RW, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1);
  }
  u32 count = patch_count();
  record_count = MAX(record_count, count);
  for (u32 i = 0; i < count; i++) {
    if (records[i].patch.place) continue;
    struct patch p = control->patches[i];
    const struct module *m = module_for(&p);
    if (!m || (only && m != only)) continue;
    records[i].patch = p;
    put(records[i].covered, code_at(m, &p), p.size);
    put_in(m, &p);
  }
}

void forget_patches(const struct module *m) {
  for (u32 i = 0; i < record_count; i++)
    if (module_part(records[i].patch.place) == module_part(place_in(m, 0))) records[i].patch = (struct patch){0};
}

void patch_module(const struct module *m) {
  forget_patches(m);
  fill_slots(m);
}

void patch_fleeting_module(const struct module *m) {
  for (u32 i = 0, count = patch_count(); i < count; i++) {
    struct patch p = control->patches[i];
    if (module_for(&p) == m) put_in(m, &p);
  }
}

void apply_patches(void) {
  if (applied_version == control->patch_version) return;
  applied_version = control->patch_version;
  u32 count = patch_count();
  for (u32 i = 0; i < record_count; i++)
    if (records[i].patch.place && (i >= count || !are_same(&records[i].patch, &control->patches[i]))) take_out(&records[i]);
  record_count = MIN(record_count, count);
  fill_slots(NULL);
}
