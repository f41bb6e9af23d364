// Wrappers of the functions that read and write files, and of those that fill a buffer for the system.
#include "wrap.h"

// A call that fills a buffer is held only to what it wrote, and not to the size that it was told.
static inline void filled(void *to, long count, size_t n) {
  if (count > 0) writes(to, MIN((size_t)count, n));
}

// Descriptors.

AFTER(long, read, (int fd, void *to, size_t n), (fd, to, n), filled(to, result, n))
AFTER(long, __read_chk, (int fd, void *to, size_t n, size_t room), (fd, to, n, room), filled(to, result, n))
AFTER(long, pread, (int fd, void *to, size_t n, long at), (fd, to, n, at), filled(to, result, n))
AFTER(long, __pread_chk, (int fd, void *to, size_t n, long at, size_t room), (fd, to, n, at, room), filled(to, result, n))
ALSO(pread, pread64)
ALSO(__pread_chk, __pread64_chk)
AFTER(long, recv, (int fd, void *to, size_t n, int flags), (fd, to, n, flags), filled(to, result, n))
AFTER(long, __recv_chk, (int fd, void *to, size_t n, size_t room, int flags), (fd, to, n, room, flags),
      filled(to, result, n))
AFTER(long, recvfrom, (int fd, void *to, size_t n, int flags, void *peer, void *size), (fd, to, n, flags, peer, size),
      filled(to, result, n))
AFTER(long, __recvfrom_chk, (int fd, void *to, size_t n, size_t room, int flags, void *peer, void *size),
      (fd, to, n, room, flags, peer, size), filled(to, result, n))

BEFORE(long, write, (int fd, const void *from, size_t n), (fd, from, n), reads(from, n))
BEFORE(long, pwrite, (int fd, const void *from, size_t n, long at), (fd, from, n, at), reads(from, n))
ALSO(pwrite, pwrite64)
BEFORE(long, send, (int fd, const void *from, size_t n, int flags), (fd, from, n, flags), reads(from, n))
BEFORE(long, sendto, (int fd, const void *from, size_t n, int flags, const void *peer, unsigned size),
       (fd, from, n, flags, peer, size), reads(from, n))

struct vector {
  void *base;
  size_t size;
};

static void moved_vectors(const struct vector *vector, long count, int kind) {
  for (; count > 0; vector++) {
    size_t size = MIN(vector->size, (size_t)count);
    reads(vector, sizeof *vector);
    if (in_heap(vector->base)) check_range(vector->base, size, kind);
    count -= size;
  }
}

AFTER(long, readv, (int fd, const struct vector *v, int n), (fd, v, n), moved_vectors(v, result, ACCESS_WRITE))
AFTER(long, writev, (int fd, const struct vector *v, int n), (fd, v, n), moved_vectors(v, result, ACCESS_READ))

enum { POLLED_SIZE = sizeof(int) + 2 * sizeof(short) }; // of struct pollfd, whose header declares poll in its own way

BEFORE(int, poll, (void *polled, size_t n, int millis), (polled, n, millis), writes(polled, product(n, POLLED_SIZE)))
BEFORE(int, __poll_chk, (void *polled, size_t n, int millis, size_t room), (polled, n, millis, room),
       writes(polled, product(n, POLLED_SIZE)))

// Streams.

// fread counts only whole items, but writes a part of one too. So it is asked for bytes.
#define ITEM_READER(name, parameters, ...)                \
  EXPORT size_t name parameters {                         \
    size_t total = product(size, n);  \
    if (total == 0 || total == SIZE_MAX) return REAL(name)(__VA_ARGS__, size, n, file); \
    size_t got = REAL(name)(__VA_ARGS__, 1, total, file); \
    writes(to, got);                                      \
    return got / size;                             \
  }

ITEM_READER(fread, (void *to, size_t size, size_t n, void *file), to)
ITEM_READER(fread_unlocked, (void *to, size_t size, size_t n, void *file), to)
ITEM_READER(__fread_chk, (void *to, size_t room, size_t size, size_t n, void *file), to, room)
ITEM_READER(__fread_unlocked_chk, (void *to, size_t room, size_t size, size_t n, void *file), to, room)

#define LINE_READER(name, type, wrote)                                                            \
  AFTER(type *, name, (type *to, int n, void *file), (to, n, file), wrote(result))                \
  AFTER(type *, __##name##_chk, (type *to, size_t room, int n, void *file), (to, room, n, file), wrote(result))

LINE_READER(fgets, char, wrote_string)
LINE_READER(fgets_unlocked, char, wrote_string)
LINE_READER(fgetws, wchar_t, wrote_wide)
LINE_READER(fgetws_unlocked, wchar_t, wrote_wide)
AFTER(char *, gets, (char *to), (to), wrote_string(result))
AFTER(char *, __gets_chk, (char *to, size_t room), (to, room), wrote_string(result))

#define ITEM_WRITER(name)                                                                              \
  BEFORE(size_t, name, (const void *from, size_t size, size_t n, void *file), (from, size, n, file),   \
         reads(from, product(size, n)))

ITEM_WRITER(fwrite)
ITEM_WRITER(fwrite_unlocked)
BEFORE(int, fputs, (const char *s, void *file), (s, file), reads_text(s))
BEFORE(int, fputs_unlocked, (const char *s, void *file), (s, file), reads_text(s))
BEFORE(int, puts, (const char *s), (s), reads_text(s))
BEFORE(int, fputws, (const wchar_t *s, void *file), (s, file), reads_wide(s, NO_LIMIT))

// Names.

AFTER(long, readlink, (const char *path, char *to, size_t n), (path, to, n), filled(to, result, n))
AFTER(long, __readlink_chk, (const char *path, char *to, size_t n, size_t room), (path, to, n, room), filled(to, result, n))
AFTER(long, readlinkat, (int fd, const char *path, char *to, size_t n), (fd, path, to, n), filled(to, result, n))
AFTER(long, __readlinkat_chk, (int fd, const char *path, char *to, size_t n, size_t room), (fd, path, to, n, room),
      filled(to, result, n))
AFTER(char *, getcwd, (char *to, size_t n), (to, n), wrote_string(result))
AFTER(char *, __getcwd_chk, (char *to, size_t n, size_t room), (to, n, room), wrote_string(result))
AFTER(char *, __realpath_chk, (const char *path, char *to, size_t room), (path, to, room), wrote_string(result))

extern void *dlvsym(void *handle, const char *name, const char *version) __attribute__((weak));

// glibc has two versions of this, and its dlsym may give the older, which cannot allocate its result.
EXPORT char *realpath(const char *path, char *to) {
  static typeof(&realpath) newer;
  if (!newer && dlvsym) newer = dlvsym(RTLD_NEXT, "realpath", "GLIBC_2.3");
  char *result = (newer ? newer : REAL(realpath))(path, to);
  wrote_string(result);
  return result;
}
