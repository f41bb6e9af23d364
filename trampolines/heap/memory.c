// Wrappers of the functions on ranges of memory.
#include "wrap.h"

static inline void reads_both(const void *a, const void *b, size_t n) {
  reads(a, n);
  reads(b, n);
}

// A search reads as far as what it finds.
static inline void searched(const void *p, const void *found, size_t found_size, size_t n) {
  reads(p, found ? (size_t)(found - p) + found_size : n);
}

// Old programs count on a memcpy that lets its ranges overlap.
BEFORE(void *, memmove, (void *to, const void *from, size_t n), (to, from, n), copies(to, from, n))
ALSO(memmove, memcpy)
BEFORE(void *, mempcpy, (void *to, const void *from, size_t n), (to, from, n), copies(to, from, n))
ALSO(mempcpy, __mempcpy)
BEFORE(void *, memset, (void *to, int byte, size_t n), (to, byte, n), writes(to, n))
BEFORE(int, memcmp, (const void *a, const void *b, size_t n), (a, b, n), reads_both(a, b, n))
ALSO(memcmp, bcmp)
ALSO(memcmp, __memcmpeq)

EXPORT void bcopy(const void *from, void *to, size_t n) { memmove(to, from, n); }
EXPORT void bzero(void *to, size_t n) { memset(to, 0, n); }
ALSO(bzero, explicit_bzero)

AFTER(void *, memchr, (const void *p, int byte, size_t n), (p, byte, n), searched(p, result, 1, n))
AFTER(void *, rawmemchr, (const void *p, int byte), (p, byte), searched(p, result, 1, 0))
AFTER(void *, memccpy, (void *to, const void *from, int byte, size_t n), (to, from, byte, n),
      copies(to, from, result ? (size_t)(result - to) : n))

EXPORT void *memrchr(const void *p, int byte, size_t n) {
  void *found = REAL(memrchr)(p, byte, n);
  const void *from = found ? found : p;
  reads(from, n - (from - p));
  return found;
}

EXPORT void *memmem(const void *p, size_t n, const void *part, size_t part_size) {
  void *found = REAL(memmem)(p, n, part, part_size);
  if (part_size > n) return found;
  reads(part, part_size);
  searched(p, found, part_size, n);
  return found;
}

EXPORT void qsort(void *p, size_t count, size_t size, void *compare) {
  if (count > 1) reads(p, product(count, size));
  REAL(qsort)(p, count, size, compare);
}

#define FORTIFIED_COPY(name) \
  BEFORE(void *, name, (void *to, const void *from, size_t n, size_t room), (to, from, n, room), copies(to, from, n))

FORTIFIED_COPY(__memcpy_chk)
FORTIFIED_COPY(__memmove_chk)
FORTIFIED_COPY(__mempcpy_chk)
BEFORE(void *, __memset_chk, (void *to, int byte, size_t n, size_t room), (to, byte, n, room), writes(to, n))
BEFORE(void, __explicit_bzero_chk, (void *to, size_t n, size_t room), (to, n, room), writes(to, n))
