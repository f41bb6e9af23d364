// Puts the fuzzer's patches into the modules' code, and takes the earlier ones out.
#include "run.h"

// What the patches cover, with plain addresses for places. Each process has its own, as it has its own code.
static struct patch *covered;
static u32 covered_count, applied_version;

static void put(u64 addr, const u8 *bytes, u8 size) {
  for (u8 i = 0; i < size; i++) ((u8 *)addr)[i] = bytes[i];
}

static void apply(const struct module *m, struct patch p, bool is_fleeting) {
  u64 addr = m->bias + address_part(p.place);
  if (p.size > sizeof p.bytes || !within(addr, m->bias + m->header->original, m->end)) return;
  if (addr < m->copy) {
    // This is an entry that was too uncertain to patch in the file. It stays patched.
    if (same((void *)addr, p.bytes, p.size)) return;
    sys(mprotect, page_down(addr), page_up(addr + p.size) - page_down(addr), PROT_RWX);
  } else if (!is_fleeting && covered_count < MAX_PATCHES) {
    struct patch *old = &covered[covered_count++];
    old->place = addr;
    old->size = p.size;
    put((u64)old->bytes, (u8 *)addr, p.size);
  }
  put(addr, p.bytes, p.size);
}

static void patch(const struct module *m, bool is_fleeting) {
  if (!covered) {
    u64 size = sizeof control->patches;
    covered = (void *)sys(mmap, PRIVATE_ADDR - size, size, PROT_RW, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1);
  }
  u32 count = MIN(control->patch_count, MAX_PATCHES);
  for (u32 i = 0; i < count; i++)
    if (module_part(control->patches[i].place) == module_part(place_in(m, 0))) apply(m, control->patches[i], is_fleeting);
}

void patch_module(const struct module *m) { patch(m, false); }
void patch_fleeting_module(const struct module *m) { patch(m, true); }

void forget_patches(const struct module *m) {
  for (u32 i = 0; i < covered_count; i++)
    if (within(covered[i].place, m->start, m->end)) covered[i].size = 0;
}

void apply_patches(void) {
  if (applied_version == control->patch_version) return;
  applied_version = control->patch_version;
  while (covered_count) {
    const struct patch *old = &covered[--covered_count];
    put(old->place, old->bytes, old->size);
  }
  for (u32 i = 0; i < setup.module_count; i++)
    if (modules[i].header) patch_module(&modules[i]);
}
