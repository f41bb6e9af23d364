// Wrappers of the functions on strings.
#include "wrap.h"

EXPORT size_t strnlen(const char *s, size_t limit) {
  size_t length = REAL(strnlen)(s, limit);
  reads(s, with_end(length, limit));
  return length;
}

EXPORT size_t strlen(const char *s) {
  size_t length = REAL(strlen)(s);
  reads(s, length + 1);
  return length;
}

size_t reads_string(const char *s, size_t limit) { return strnlen(s, limit); }

void wrote_string(char *s) {
  if (in_heap(s)) writes(s, REAL(strlen)(s) + 1);
}

static inline bool either_in_heap(const void *a, const void *b) { return in_heap(a) || in_heap(b); }

static inline void reads_texts(const char *a, const char *b) {
  reads_text(a);
  reads_text(b);
}

// Copying.

static inline void copies_string(char *to, const char *from) {
  if (either_in_heap(to, from)) writes(to, strlen(from) + 1);
}

static inline void copies_padded(char *to, const char *from, size_t n) {
  if (in_heap(from)) reads_string(from, n);
  writes(to, n);
}

static inline void appends(char *to, const char *from, size_t limit) {
  if (either_in_heap(to, from)) writes(to + strlen(to), strnlen(from, limit) + 1);
}

// Each of these defines a plain function and its fortified form.
#define UNBOUNDED(name, check)                                                                   \
  BEFORE(char *, name, (char *to, const char *from), (to, from), check)                          \
  BEFORE(char *, __##name##_chk, (char *to, const char *from, size_t room), (to, from, room), check)
#define BOUNDED(name, check)                                                                     \
  BEFORE(char *, name, (char *to, const char *from, size_t n), (to, from, n), check)             \
  BEFORE(char *, __##name##_chk, (char *to, const char *from, size_t n, size_t room), (to, from, n, room), check)

UNBOUNDED(strcpy, copies_string(to, from))
UNBOUNDED(stpcpy, copies_string(to, from))
UNBOUNDED(strcat, appends(to, from, NO_LIMIT))
BOUNDED(strncpy, copies_padded(to, from, n))
BOUNDED(stpncpy, copies_padded(to, from, n))
BOUNDED(strncat, appends(to, from, n))

// These two are written out, since the library that has them may be loaded late and out of sight.
EXPORT size_t strlcpy(char *to, const char *from, size_t n) {
  size_t length = strlen(from);
  if (!n) return length;
  size_t kept = MIN(length, n - 1);
  writes(to, kept + 1);
  copy_bytes(to, from, kept);
  to[kept] = 0;
  return length;
}

EXPORT size_t strlcat(char *to, const char *from, size_t n) {
  size_t used = strnlen(to, n);
  return used + strlcpy(to + used, from, n - used);
}

AFTER(size_t, __strlcpy_chk, (char *to, const char *from, size_t n, size_t room), (to, from, n, room),
      copies(to, from, with_end(result, n)))
AFTER(size_t, __strlcat_chk, (char *to, const char *from, size_t n, size_t room), (to, from, n, room),
      writes(to, with_end(result, n)))

// A copy is allocated here, so that its stack starts at the program's call.
static char *duplicate(const char *s, size_t length, struct caller from) {
  char *copy = allocate(length + 1, ALIGNMENT, from);
  if (!copy) return NULL;
  copy_bytes(copy, s, length);
  copy[length] = 0;
  return copy;
}

EXPORT char *strdup(const char *s) { return has_own_malloc() ? REAL(strdup)(s) : duplicate(s, strlen(s), CALLER); }

EXPORT char *strndup(const char *s, size_t n) {
  return has_own_malloc() ? REAL(strndup)(s, n) : duplicate(s, strnlen(s, n), CALLER);
}

// Comparing.

// A comparison reads as far as the first difference, which this returns.
static inline int compares(const char *a, const char *b, size_t limit, int ignored_bit) {
  const uint8_t *left = (const void *)a, *right = (const void *)b;
  size_t n = 0;
  int difference = 0;
  uint8_t shadow = 0;
  for (bool more = true; more && n < limit; n++) {
    shadow |= *shadow_of(a + n) | *shadow_of(b + n);
    difference = (left[n] | ignored_bit) - (right[n] | ignored_bit);
    more = !difference && left[n] && right[n];
  }
  if (shadow) {
    reads(a, n);
    reads(b, n);
  }
  return difference;
}

static inline void compares_any_case(const char *a, const char *b, size_t limit) {
  if (either_in_heap(a, b)) compares(a, b, limit, 'a' - 'A');
}

EXPORT int strcmp(const char *a, const char *b) {
  return either_in_heap(a, b) ? compares(a, b, NO_LIMIT, 0) : REAL(strcmp)(a, b);
}

EXPORT int strncmp(const char *a, const char *b, size_t n) {
  return either_in_heap(a, b) ? compares(a, b, n, 0) : REAL(strncmp)(a, b, n);
}

BEFORE(int, strcasecmp, (const char *a, const char *b), (a, b), compares_any_case(a, b, NO_LIMIT))
BEFORE(int, strncasecmp, (const char *a, const char *b, size_t n), (a, b, n), compares_any_case(a, b, n))
BEFORE(int, strcoll, (const char *a, const char *b), (a, b), reads_texts(a, b))

// Searching.

// A search reads as far as what it finds, or else to the end.
static inline void searched(const char *s, const char *found) {
  if (found) reads(s, found - s + 1);
  else reads_text(s);
}

static inline void searched_for(const char *s, const char *wanted, const char *found) {
  reads_text(wanted);
  searched(s, found);
}

BEFORE(char *, strrchr, (const char *s, int c), (s, c), reads_text(s))
AFTER(char *, strchr, (const char *s, int c), (s, c), searched(s, result))
AFTER(char *, strchrnul, (const char *s, int c), (s, c), searched(s, result))
AFTER(char *, strstr, (const char *s, const char *part), (s, part), searched_for(s, part, result))
AFTER(char *, strcasestr, (const char *s, const char *part), (s, part), searched_for(s, part, result))
AFTER(char *, strpbrk, (const char *s, const char *set), (s, set), searched_for(s, set, result))
AFTER(size_t, strspn, (const char *s, const char *set), (s, set), searched_for(s, set, s + result))
AFTER(size_t, strcspn, (const char *s, const char *set), (s, set), searched_for(s, set, s + result))
AFTER(char *, strtok, (char *s, const char *set), (s, set), reads_texts(result, set))
AFTER(char *, strtok_r, (char *s, const char *set, char **rest), (s, set, rest), reads_texts(result, set))
AFTER(char *, strsep, (char **rest, const char *set), (rest, set), reads_texts(result, set))

// Converting.

// A number is read as far as the character that ends it.
#define PARSER(name)                                              \
  EXPORT long name(const char *s, char **end, int base) {         \
    char *stop = (char *)s;                                       \
    if (!end) end = &stop;                                        \
    long number = REAL(name)(s, end, base);                       \
    if (base >= 0 && base != 1 && base <= MAX_BASE) searched(s, *end); \
    return number;                                                \
  }

enum { MAX_BASE = 36, DECIMAL = 10 };

PARSER(strtol)
PARSER(strtoul)
PARSER(__isoc23_strtol)
PARSER(__isoc23_strtoul)
ALSO(strtol, strtoll)
ALSO(strtoul, strtoull)
ALSO(__isoc23_strtol, __isoc23_strtoll)
ALSO(__isoc23_strtoul, __isoc23_strtoull)

EXPORT int atoi(const char *s) { return strtol(s, NULL, DECIMAL); }
EXPORT long atol(const char *s) { return strtol(s, NULL, DECIMAL); }

AFTER(size_t, strftime, (char *to, size_t n, const char *format, const void *time), (to, n, format, time),
      writes(to, result ? result + 1 : 0))
