// What the runtime needs of <string.h>, without vector registers: those belong to the program.
#include "base.h"

void *copy(void *to, const void *from, u64 size) {
  void *at = to;
  __asm__ volatile("rep movsb" : "+D"(at), "+S"(from), "+c"(size) : : "memory");
  return to;
}

void zero(void *to, u64 size) { __asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(0) : "memory"); }

bool same(const void *a, const void *b, u64 size) {
  for (u64 i = 0; i < size; i++)
    if (((const u8 *)a)[i] != ((const u8 *)b)[i]) return false;
  return true;
}

bool same_text(const char *a, const char *b) {
  for (; *a == *b; a++, b++)
    if (!*a) return true;
  return false;
}

const char *base_name(const char *path) {
  const char *base = path;
  for (; *path; path++)
    if (*path == '/') base = path + 1;
  return base;
}

const char *after_prefix(const char *text, const char *prefix) {
  for (; *prefix; text++, prefix++)
    if (*text != *prefix) return NULL;
  return text;
}

const char *read_decimal(const char *text, u64 *value) {
  *value = 0;
  for (; *text >= '0' && *text <= '9'; text++) *value = 10 * *value + (*text - '0');
  return text;
}
