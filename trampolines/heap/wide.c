// Wrappers of the functions on wide characters.
#include "wrap.h"

static inline size_t bytes(size_t characters) { return product(characters, sizeof(wchar_t)); }

EXPORT size_t wcsnlen(const wchar_t *s, size_t limit) {
  size_t length = REAL(wcsnlen)(s, limit);
  reads(s, bytes(with_end(length, limit)));
  return length;
}

EXPORT size_t wcslen(const wchar_t *s) { return wcsnlen(s, NO_LIMIT); }

size_t reads_wide(const wchar_t *s, size_t limit) { return in_heap(s) ? wcsnlen(s, limit) : 0; }

void wrote_wide(wchar_t *s) {
  if (in_heap(s)) writes(s, bytes(REAL(wcslen)(s) + 1));
}

static void copies_padded(wchar_t *to, const wchar_t *from, size_t n) {
  reads_wide(from, n);
  writes(to, bytes(n));
}

static void appends(wchar_t *to, const wchar_t *from, size_t limit) {
  writes(to + wcslen(to), bytes(wcsnlen(from, limit) + 1));
}

// Each of these defines a plain function and its fortified form.
#define UNBOUNDED(name, check)                                                                         \
  BEFORE(wchar_t *, name, (wchar_t *to, const wchar_t *from), (to, from), check)                       \
  BEFORE(wchar_t *, __##name##_chk, (wchar_t *to, const wchar_t *from, size_t room), (to, from, room), check)
#define BOUNDED(name, check)                                                                           \
  BEFORE(wchar_t *, name, (wchar_t *to, const wchar_t *from, size_t n), (to, from, n), check)          \
  BEFORE(wchar_t *, __##name##_chk, (wchar_t *to, const wchar_t *from, size_t n, size_t room), (to, from, n, room), check)

UNBOUNDED(wcscpy, writes(to, bytes(wcslen(from) + 1)))
UNBOUNDED(wcpcpy, writes(to, bytes(wcslen(from) + 1)))
UNBOUNDED(wcscat, appends(to, from, NO_LIMIT))
BOUNDED(wcsncpy, copies_padded(to, from, n))
BOUNDED(wcpncpy, copies_padded(to, from, n))
BOUNDED(wcsncat, appends(to, from, n))
BOUNDED(wmemcpy, copies(to, from, bytes(n)))
BOUNDED(wmemmove, copies(to, from, bytes(n)))
BOUNDED(wmempcpy, copies(to, from, bytes(n)))
BEFORE(wchar_t *, wmemset, (wchar_t *to, wchar_t c, size_t n), (to, c, n), writes(to, bytes(n)))
BEFORE(wchar_t *, __wmemset_chk, (wchar_t *to, wchar_t c, size_t n, size_t room), (to, c, n, room), writes(to, bytes(n)))
BEFORE(wchar_t *, wcsdup, (const wchar_t *s), (s), reads_wide(s, NO_LIMIT))

// Comparing and searching.

static void reads_both(const wchar_t *a, const wchar_t *b, size_t n) {
  reads(a, bytes(n));
  reads(b, bytes(n));
}

static void compares(const wchar_t *a, const wchar_t *b, size_t limit) {
  size_t same = 0;
  while (same < limit && a[same] && a[same] == b[same]) same++;
  reads_both(a, b, with_end(same, limit));
}

static void searched(const wchar_t *s, const wchar_t *found) { reads_wide(s, found ? (size_t)(found - s) + 1 : NO_LIMIT); }

BEFORE(int, wcscmp, (const wchar_t *a, const wchar_t *b), (a, b), compares(a, b, NO_LIMIT))
BEFORE(int, wcsncmp, (const wchar_t *a, const wchar_t *b, size_t n), (a, b, n), compares(a, b, n))
BEFORE(int, wmemcmp, (const wchar_t *a, const wchar_t *b, size_t n), (a, b, n), reads_both(a, b, n))
BEFORE(wchar_t *, wcsrchr, (const wchar_t *s, wchar_t c), (s, c), reads_wide(s, NO_LIMIT))
AFTER(wchar_t *, wcschr, (const wchar_t *s, wchar_t c), (s, c), searched(s, result))
AFTER(wchar_t *, wcsstr, (const wchar_t *s, const wchar_t *part), (s, part), searched(s, result))
AFTER(wchar_t *, wmemchr, (const wchar_t *s, wchar_t c, size_t n), (s, c, n),
      reads(s, bytes(result ? (size_t)(result - s) + 1 : n)))

// Converting.

#define INVALID ((size_t)-1)

// The end is written too, if the source was finished and there was room.
static void converted(void *to, size_t width, size_t count, bool finished, size_t limit) {
  if (count != INVALID) writes(to, width * (finished ? with_end(count, limit) : count));
}

static void widened(wchar_t *to, const char *from, size_t count, size_t limit) {
  if (count != INVALID) reads(from, to ? with_end(count, limit) : count + 1); // a character takes at least one byte
  converted(to, sizeof *to, count, true, limit);
}

// A long last character may have been left out with some room to spare, and then no end is written.
static void narrowed(char *to, size_t count, size_t limit) {
  enum { LONGEST_CHARACTER = 6 };
  converted(to, 1, count, limit - count >= LONGEST_CHARACTER, limit);
}

AFTER(size_t, mbstowcs, (wchar_t *to, const char *from, size_t n), (to, from, n), widened(to, from, result, n))
AFTER(size_t, __mbstowcs_chk, (wchar_t *to, const char *from, size_t n, size_t room), (to, from, n, room),
      widened(to, from, result, n))
AFTER(size_t, wcstombs, (char *to, const wchar_t *from, size_t n), (to, from, n), narrowed(to, result, n))
AFTER(size_t, __wcstombs_chk, (char *to, const wchar_t *from, size_t n, size_t room), (to, from, n, room),
      narrowed(to, result, n))

// These set their source to null when they have finished it.
#define RESUMABLE(name, type)                                                                                    \
  AFTER(size_t, name, (type *to, const void **from, size_t n, void *state), (to, from, n, state),                \
        converted(to, sizeof *to, result, !*from, n))                                                            \
  AFTER(size_t, __##name##_chk, (type *to, const void **from, size_t n, void *state, size_t room),               \
        (to, from, n, state, room), converted(to, sizeof *to, result, !*from, n))
#define RESUMABLE_WITH_COUNT(name, type)                                                                         \
  AFTER(size_t, name, (type *to, const void **from, size_t count, size_t n, void *state),                        \
        (to, from, count, n, state), converted(to, sizeof *to, result, !*from, n))                               \
  AFTER(size_t, __##name##_chk, (type *to, const void **from, size_t count, size_t n, void *state, size_t room), \
        (to, from, count, n, state, room), converted(to, sizeof *to, result, !*from, n))

RESUMABLE(mbsrtowcs, wchar_t)
RESUMABLE(wcsrtombs, char)
RESUMABLE_WITH_COUNT(mbsnrtowcs, wchar_t)
RESUMABLE_WITH_COUNT(wcsnrtombs, char)

AFTER(size_t, wcrtomb, (char *to, wchar_t c, void *state), (to, c, state), converted(to, 1, result, false, 0))
AFTER(size_t, __wcrtomb_chk, (char *to, wchar_t c, void *state, size_t room), (to, c, state, room),
      converted(to, 1, result, false, 0))
AFTER(int, wctomb, (char *to, wchar_t c), (to, c), converted(to, 1, result, false, 0))
AFTER(int, __wctomb_chk, (char *to, wchar_t c, size_t room), (to, c, room), converted(to, 1, result, false, 0))
