// What the runtime needs of <string.h>, without vector registers: those belong to the program.
#include "base.h"

void *copy(void *to, const void *from, u64 size) {
  void *at = to;
  __asm__ volatile("rep movsb" : "+D"(at), "+S"(from), "+c"(size) : : "memory");
  return to;
}

void move(void *to, const void *from, u64 size) {
  u64 *target = to, count = size / sizeof *target;
  const u64 *source = from;
  if (target < source)
    for (u64 i = 0; i < count; i++) target[i] = source[i];
  if (target > source)
    for (u64 i = count; i-- > 0;) target[i] = source[i];
}

void zero(void *to, u64 size) { __asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(0) : "memory"); }

bool same(const void *a, const void *b, u64 size) {
  for (u64 i = 0; i < size; i++)
    if (((const u8 *)a)[i] != ((const u8 *)b)[i]) return false;
  return true;
}

u64 text_length(const char *text) {
  u64 length = 0;
  while (text[length]) length++;
  return length;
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

void write_decimal(char *text, u64 value) {
  for (u64 rest = value; rest >= 10; rest /= 10) text++;
  text[1] = 0;
  do {
    *text-- = '0' + value % 10;
    value /= 10;
  } while (value);
}
