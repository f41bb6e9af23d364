// Sees every call of dlopen, and leads one from code that was not rewritten to the copy of its library.
#include "../run/notices.h"
#include "follow.h"

#include <linux/limits.h>

static const char *copied_names; // each ended by a zero, then an empty one
__attribute__((used)) static u64 real_dlopen;

// Each library has its own room, since threads may meet here.
static const char *path_of_copy(u32 index, const char *name) {
  static char paths[MAX_MODULES][MAX_PATH + NAME_MAX];
  char *path = paths[index % MAX_MODULES];
  append(append(path, (const char *)own_files->libraries), name);
  return path;
}

// Returns the name to use.
__attribute__((used)) static const char *on_dlopen(const char *wanted, u64 caller) {
  if (!wanted) return NULL;
  note(NOTICE_DLOPEN, caller, wanted);
  u32 index = 0;
  for (const char *name = copied_names; *name; name++, index++) {
    if (same_text(base_name(name), base_name(wanted))) return path_of_copy(index, base_name(name));
    while (*name) name++;
  }
  return wanted;
}

// It jumps on, since the return address says whose run path to search.
__attribute__((naked)) static void enter_dlopen(void) {
  __asm__("push %rsi\n"
          "mov 8(%rsp), %rsi\n"
          "call on_dlopen\n"
          "pop %rsi\n"
          "mov %rax, %rdi\n"
          "jmp *real_dlopen(%rip)");
}

// Older linkers put the symbols on a page of code.
static void redefine(Elf64_Sym *symbol, void *object) {
  u64 bias = ((const struct link_map *)object)->l_addr, value = (u64)enter_dlopen - bias;
  if (bias + symbol->st_value == real_dlopen) overwrite(&symbol->st_value, &value, sizeof value, PROT_READ | PROT_EXEC);
}

static void rebind(u64 *slot) {
  if (*slot != real_dlopen) return;
  u64 value = (u64)enter_dlopen;
  bool is_writable = sys(time, slot) != -EFAULT;
  if (is_writable) *slot = value;
  else overwrite(slot, &value, sizeof value, PROT_READ);
}

// The new definition serves lazy binding, and the libraries that are loaded later.
void follow_dlopen(const struct header *program) {
  const struct link_map *first = loaded_objects(program), *owner = find_symbol(first, "dlopen", &real_dlopen);
  if (!owner) return;
  copied_names = (const char *)(bias_of(program) + program->names);
  each_definition(owner, "dlopen", redefine, (void *)owner);
  for (const struct link_map *object = first; object; object = object->l_next) each_import_slot(object, rebind);
}
