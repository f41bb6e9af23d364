// Calls one of the C library's functions on a block that is just large enough, or a little too small.
//
//   program             lists the calls
//   program NAME SHORT  makes one, on blocks that are SHORT bytes too small, and prints what came of it
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>

#define OPAQUE __attribute__((noipa))

static size_t missing;
static char *last;
static size_t last_size;

// The compiler is told of more room than there is. So it calls the fortified functions, and they find no fault.
OPAQUE __attribute__((alloc_size(2))) static void *claim(size_t size, size_t claimed) {
  last_size = size - missing;
  return last = calloc(1, last_size);
}
#define BLOCK(size) claim(size, 4096)

// A copy of some bytes, whose last ones may be missing.
OPAQUE static void *holding(const void *bytes, size_t size) {
  char *block = BLOCK(size);
  for (size_t i = 0; i < size - missing; i++) ((volatile char *)block)[i] = ((const char *)bytes)[i];
  return block;
}
#define HELD(literal) holding(literal, sizeof literal)

OPAQUE static size_t n(size_t number) { return number; }
OPAQUE static const char *text(const char *s) { return s; }
OPAQUE static const wchar_t *wide(const wchar_t *s) { return s; }

// A string whose block has room for more after it.
#define STARTED(type, start, size) ({ type *block = BLOCK(size); block[0] = start; block; })

OPAQUE static int source(void) { return open("source", O_RDONLY); }

OPAQUE static FILE *stream(void) { return fdopen(source(), "r"); }

OPAQUE static int received(void) {
  int ends[2];
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  write(ends[1], "seven 7\n", 8);
  return ends[0];
}

#define LISTED(call)      \
  va_list args;           \
  va_start(args, format); \
  return call

OPAQUE static int by_vsprintf(const char *format, ...) { LISTED(vsprintf(BLOCK(8), format, args)); }
OPAQUE static int by_vsnprintf(const char *format, ...) { LISTED(vsnprintf(BLOCK(8), n(100), format, args)); }
OPAQUE static int by_vfprintf(const char *format, ...) { LISTED(vfprintf(stdout, format, args)); }
OPAQUE static int by_vasprintf(const char *format, ...) { LISTED(vasprintf(&(char *){0}, format, args)); }

#define SEVEN text("seven 7")
#define WIDE_SEVEN wide(L"seven 7")
#define OUTSIDE ((char *)text((char[100]){0}))

// The file "source" holds "seven 7\n", and "link" leads to "eight 88". A result that is an address is made 0 or 1.
#define CALLS(X)                                                                             \
  X(memcpy, !memcpy(BLOCK(8), SEVEN, n(8)))                                                  \
  X(memcpy_from, !memcpy(OUTSIDE, HELD("seven 7"), n(8)))                                    \
  X(memmove, !memmove(BLOCK(8), SEVEN, n(8)))                                                \
  X(mempcpy, !mempcpy(BLOCK(8), SEVEN, n(8)))                                                \
  X(memccpy, !memccpy(BLOCK(8), SEVEN, 0, n(100)))                                           \
  X(memset, !memset(BLOCK(8), 1, n(8)))                                                      \
  X(explicit_bzero, (explicit_bzero(BLOCK(8), n(8)), 0))                                     \
  X(memcmp, !memcmp(HELD("seven 7"), SEVEN, n(8)))                                           \
  X(memchr, !memchr(HELD("seven 7"), 0, n(100)))                                             \
  X(memrchr, !memrchr(HELD("seven 7"), 's', n(8)))                                           \
  X(memmem, !memmem(HELD("seven 7"), n(8), "x", 1))                                          \
  X(qsort, (qsort(BLOCK(8), n(2), 4, (void *)strcmp), 0))                                    \
  X(strlen, strlen(HELD("seven 7")))                                                         \
  X(strnlen, strnlen(HELD("seven 7"), n(100)))                                               \
  X(strcpy, !strcpy(BLOCK(8), SEVEN))                                                        \
  X(stpcpy, !stpcpy(BLOCK(8), SEVEN))                                                        \
  X(strncpy, !strncpy(BLOCK(20), SEVEN, n(20)))                                              \
  X(stpncpy, !stpncpy(BLOCK(20), SEVEN, n(20)))                                              \
  X(strcat, !strcat(STARTED(char, 'a', 9), SEVEN))                                           \
  X(strncat, !strncat(STARTED(char, 'a', 7), SEVEN, n(5)))                                   \
  X(strcmp, strcmp(HELD("seven 7"), SEVEN))                                                  \
  X(strcasecmp, strcasecmp(HELD("SEVEN 7"), SEVEN))                                          \
  X(strchr, !strchr(HELD("seven 7"), 'x'))                                                   \
  X(strchrnul, *strchrnul(HELD("seven 7"), 'x'))                                             \
  X(strstr, !strstr(HELD("seven 7"), text("xy")))                                            \
  X(strcspn, strcspn(HELD("seven 7"), text("xy")))                                           \
  X(strspn, strspn(HELD("seven 7"), SEVEN))                                                  \
  X(strpbrk, !strpbrk(HELD("seven 7"), text("xy")))                                          \
  X(strtok, !strtok(HELD("seven 7"), text("xy")))                                            \
  X(strdup, *strdup(HELD("seven 7")))                                                        \
  X(strtol, strtol(HELD("1234"), NULL, 10))                                                  \
  X(strftime, strftime(BLOCK(5), n(100), "%Y", &(struct tm){.tm_year = 99}))                 \
  X(read, read(source(), BLOCK(8), n(100)))                                                  \
  X(pread, pread(source(), BLOCK(6), n(100), 2))                                             \
  X(readv, readv(source(), (struct iovec[]){{OUTSIDE, 2}, {BLOCK(6), 100}}, 2))              \
  X(recv, recv(received(), BLOCK(8), n(100), 0))                                             \
  X(recvfrom, recvfrom(received(), BLOCK(8), n(100), 0, NULL, NULL))                         \
  X(write, write(1, HELD("seven 7"), n(8)))                                                  \
  X(writev, writev(1, &(struct iovec){HELD("seven 7"), 8}, 1))                               \
  X(poll, poll(STARTED(int, -1, 8), n(1), 0))                                                \
  X(fread, fread(BLOCK(8), 2, n(50), stream()))                                              \
  X(fread_part_of_an_item, fread(BLOCK(8), 100, n(1), stream()))                             \
  X(fread_unlocked, fread_unlocked(BLOCK(8), 1, n(100), stream()))                           \
  X(fgets, !fgets(BLOCK(9), n(100), stream()))                                               \
  X(fgets_unlocked, !fgets_unlocked(BLOCK(9), n(100), stream()))                             \
  X(fwrite, fwrite(HELD("seven 7"), 2, n(4), stdout))                                        \
  X(fputs, fputs(HELD("seven 7"), stdout) < 0)                                               \
  X(readlink, readlink("link", BLOCK(8), n(100)))                                            \
  X(getcwd, (chdir("/dev"), !getcwd(BLOCK(5), n(100))))                                      \
  X(realpath, !realpath("/dev/.", BLOCK(5)))                                                 \
  X(sprintf, sprintf(BLOCK(8), "%d %.2f", (int)n(12), n(3) / 2.0))                           \
  X(snprintf, snprintf(BLOCK(8), n(100), "%.1Lf %.1f", n(3) / 2.0L, n(5) / 2.0))             \
  X(snprintf_cut_short, snprintf(BLOCK(4), n(4), "%s!", SEVEN))                              \
  X(vsprintf, by_vsprintf("%.5f", 1.5))                                                      \
  X(vsnprintf, by_vsnprintf("%s", SEVEN))                                                    \
  X(printf, printf("%% %*d %f %Lg %hhx %s.", 3, 1, 1.5, 2.5L, 7, (char *)HELD("seven 7")))   \
  X(printf_precision, printf("%.*s.", 7, (char *)holding("seven 7", 7)))                     \
  X(printf_format, printf(HELD("seven %d"), 7))                                              \
  X(printf_wide, printf("%ls.", (wchar_t *)HELD(L"seven 7")))                                \
  X(printf_count, printf("seven%n", (int *)BLOCK(4)))                                        \
  X(fprintf, fprintf(stdout, "%d%d%d%d%d%d%s", 1, 2, 3, 4, 5, 6, (char *)HELD("seven 7")))   \
  X(dprintf, dprintf(1, "%s.", (char *)HELD("seven 7")))                                     \
  X(asprintf, asprintf(&(char *){0}, "%s.", (char *)HELD("seven 7")))                        \
  X(syslog, (setlogmask(LOG_MASK(LOG_EMERG)), syslog(LOG_DEBUG, "%s", (char *)HELD("7")), 0)) \
  X(vfprintf, by_vfprintf("%f %s", 1.5, HELD("seven 7")))                                    \
  X(vasprintf, by_vasprintf("%s", HELD("seven 7")))                                          \
  X(sscanf, sscanf(SEVEN, "%*c%c%s %d", OUTSIDE, (char *)BLOCK(4), &(int){0}))               \
  X(fscanf, fscanf(stream(), "%[^]7]", (char *)BLOCK(7)))                                    \
  X(wcslen, wcslen(HELD(L"seven 7")))                                                        \
  X(wcscpy, !wcscpy(BLOCK(32), WIDE_SEVEN))                                                  \
  X(wcpcpy, !wcpcpy(BLOCK(32), WIDE_SEVEN))                                                  \
  X(wcsncpy, !wcsncpy(BLOCK(40), WIDE_SEVEN, n(10)))                                         \
  X(wcscat, !wcscat(STARTED(wchar_t, 'a', 36), WIDE_SEVEN))                                  \
  X(wcsncat, !wcsncat(STARTED(wchar_t, 'a', 28), WIDE_SEVEN, n(5)))                          \
  X(wcscmp, wcscmp(HELD(L"seven 7"), WIDE_SEVEN))                                            \
  X(wcschr, !wcschr(HELD(L"seven 7"), 'x'))                                                  \
  X(wmemcpy, !wmemcpy(BLOCK(32), WIDE_SEVEN, n(8)))                                          \
  X(wmemmove, !wmemmove(BLOCK(32), WIDE_SEVEN, n(8)))                                        \
  X(wmemset, !wmemset(BLOCK(32), 'x', n(8)))                                                 \
  X(swprintf, swprintf(BLOCK(32), n(100), L"%.1f %s", n(3) / 2.0, text("abc")))              \
  X(mbstowcs, mbstowcs(BLOCK(32), SEVEN, n(100)))                                            \
  X(wcstombs, wcstombs(BLOCK(8), WIDE_SEVEN, n(100)))                                        \
  X(mbsrtowcs, mbsrtowcs(BLOCK(32), &(const char *){SEVEN}, n(100), NULL))                   \
  X(wcsrtombs, wcsrtombs(BLOCK(8), &(const wchar_t *){WIDE_SEVEN}, n(100), NULL))            \
  X(wctomb, wctomb(BLOCK(1), 'x'))                                                           \
  X(fgetws, !fgetws(BLOCK(36), n(100), stream()))

#define DEFINE(name, call) \
  OPAQUE static long try_##name(void) { return call; }
#define ENTRY(name, call) {#name, try_##name},

CALLS(DEFINE)

static const struct {
  const char *name;
  long (*try)(void);
} calls[] = {CALLS(ENTRY)};

// Only a fortified call knows the size of this.
OPAQUE static int overflow_stack(void) {
  char small[4];
  return sprintf(small, "%s.", SEVEN);
}

int main(int argc, char **argv) {
  if (argc == 2) return overflow_stack();
  for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
    if (argc == 1) puts(calls[i].name);
    if (argc == 1 || strcmp(argv[1], calls[i].name)) continue;
    missing = atoi(argv[2]);
    printf(" gives %ld, and leaves ", calls[i].try());
    fwrite(last, 1, last_size, stdout);
  }
}
