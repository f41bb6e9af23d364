// Wrappers of the families of printf and scanf.
#pragma GCC target("sse2") // or va_start would lose the arguments that are floating-point numbers
#include "wrap.h"

#define LIST(...) __VA_ARGS__

// Defines the form with "...", given the one with a va_list and the parameters that come before the format.
#define VARIADIC(name, listed, type, parameters, arguments)          \
  EXPORT int name(LIST parameters const type *format, ...) {         \
    va_list args;                                                    \
    va_start(args, format);                                          \
    int result = listed(LIST arguments format, args);                \
    va_end(args);                                                    \
    return result;                                                   \
  }

// Defines both forms of a function that prints. after checks what it wrote to memory.
#define PRINTER(name, listed, type, parameters, arguments, after)    \
  EXPORT int listed(LIST parameters const type *format, va_list args) { \
    checks_printed(format, sizeof(type), args);                      \
    int length = REAL(listed)(LIST arguments format, args);          \
    after;                                                           \
    return length;                                                   \
  }                                                                  \
  VARIADIC(name, listed, type, parameters, arguments)

static inline void printed(void *to, size_t width, int length, size_t limit) {
  if (length >= 0) writes(to, width * with_end(length, limit));
}

PRINTER(sprintf, vsprintf, char, (char *to, ), (to, ), printed(to, 1, length, NO_LIMIT))
PRINTER(snprintf, vsnprintf, char, (char *to, size_t n, ), (to, n, ), printed(to, 1, length, n))
PRINTER(swprintf, vswprintf, wchar_t, (wchar_t *to, size_t n, ), (to, n, ), printed(to, sizeof *to, length, n))
PRINTER(printf, vprintf, char, (), (), )
PRINTER(wprintf, vwprintf, wchar_t, (), (), )
PRINTER(fprintf, vfprintf, char, (void *file, ), (file, ), )
PRINTER(fwprintf, vfwprintf, wchar_t, (void *file, ), (file, ), )
PRINTER(dprintf, vdprintf, char, (int fd, ), (fd, ), )
PRINTER(asprintf, vasprintf, char, (char **to, ), (to, ), )
PRINTER(syslog, vsyslog, char, (int priority, ), (priority, ), )

// A fortified form is also told the level of _FORTIFY_SOURCE.
PRINTER(__sprintf_chk, __vsprintf_chk, char, (char *to, int level, size_t room, ), (to, level, room, ),
        printed(to, 1, length, NO_LIMIT))
PRINTER(__snprintf_chk, __vsnprintf_chk, char, (char *to, size_t n, int level, size_t room, ), (to, n, level, room, ),
        printed(to, 1, length, n))
PRINTER(__swprintf_chk, __vswprintf_chk, wchar_t, (wchar_t *to, size_t n, int level, size_t room, ),
        (to, n, level, room, ), printed(to, sizeof *to, length, n))
PRINTER(__printf_chk, __vprintf_chk, char, (int level, ), (level, ), )
PRINTER(__wprintf_chk, __vwprintf_chk, wchar_t, (int level, ), (level, ), )
PRINTER(__fprintf_chk, __vfprintf_chk, char, (void *file, int level, ), (file, level, ), )
PRINTER(__fwprintf_chk, __vfwprintf_chk, wchar_t, (void *file, int level, ), (file, level, ), )
PRINTER(__dprintf_chk, __vdprintf_chk, char, (int fd, int level, ), (fd, level, ), )
PRINTER(__asprintf_chk, __vasprintf_chk, char, (char **to, int level, ), (to, level, ), )
PRINTER(__syslog_chk, __vsyslog_chk, char, (int priority, int level, ), (priority, level, ), )

// Defines both forms of a function that scans. before checks what it reads from memory.
#define SCANNER(name, listed, parameters, arguments, before)         \
  EXPORT int listed(LIST parameters const char *format, va_list args) { \
    before;                                                          \
    va_list again;                                                   \
    va_copy(again, args);                                            \
    int assigned = REAL(listed)(LIST arguments format, args);        \
    checks_scanned(format, assigned, again);                         \
    va_end(again);                                                   \
    return assigned;                                                 \
  }                                                                  \
  VARIADIC(name, listed, char, parameters, arguments)

// glibc has a set for each version of C. Its sscanf measures the whole string, but musl's reads only what it needs.
#define SCANNERS(prefix)                                                           \
  SCANNER(prefix##sscanf, prefix##vsscanf, (const char *s, ), (s, ), reads(s, 1))  \
  SCANNER(prefix##fscanf, prefix##vfscanf, (void *file, ), (file, ), )             \
  SCANNER(prefix##scanf, prefix##vscanf, (), (), )

SCANNERS()
SCANNERS(__isoc99_)
SCANNERS(__isoc23_)
