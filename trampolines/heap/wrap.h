// The C library is not rewritten, so its functions are checked by wrappers of the same names.
//
// A wrapper checks on the way in, or on the way out where only then is it known how far the call went.
// That of a fortified function (__NAME_chk) calls the C library's fortified one, which also knows arrays on the stack.
// Its argument "room" is what the compiler knew of the destination's size.
#pragma once
#include "heap.h"

#include <dlfcn.h>
#include <stdarg.h>

#define NO_LIMIT (SIZE_MAX / 16) // for a string's length; it can be scaled, and added to a pointer
#define ALSO(name, other) EXPORT extern typeof(name) other __attribute__((alias(#name)));

// The search starts at the program. One with RTLD_DEFAULT would start here, as this library binds its own names.
#define IS_OVERRIDDEN(name) (dlsym(dlopen(NULL, RTLD_LAZY), #name) != (void *)name)

struct real {
  void *function;
  const char *name;
};

// real.c
void *look_up(struct real *r);

#define NEXT(name, place)                                                \
  ({                                                                     \
    static struct real real place = {NULL, #name};                       \
    (typeof(&name))(real.function ? real.function : look_up(&real));     \
  })

// REAL(name) is the C library's function, which is looked up at the start to keep that out of every run.
// RARE(name) is looked up when it is first needed.
#define REAL(name) NEXT(name, __attribute__((section("real_functions"))))
#define RARE(name) NEXT(name, )

static inline void reads(const void *p, size_t size) {
  if (in_heap(p)) check_range(p, size, ACCESS_READ);
}

static inline void writes(void *p, size_t size) {
  if (in_heap(p)) check_range(p, size, ACCESS_WRITE);
}

static inline void copies(void *to, const void *from, size_t size) {
  reads(from, size);
  writes(to, size);
}

// Returns how many units a string of some length takes with its end, within a limit.
static inline size_t with_end(size_t length, size_t limit) { return length < limit ? length + 1 : limit; }

// Defines a wrapper that checks and then calls.
#define BEFORE(type, name, parameters, arguments, check) \
  EXPORT type name parameters {                          \
    check;                                               \
    return REAL(name) arguments;                         \
  }

// Defines a wrapper that calls and then checks, knowing the result.
#define AFTER(type, name, parameters, arguments, check) \
  EXPORT type name parameters {                         \
    type result = REAL(name) arguments;                 \
    check;                                              \
    return result;                                      \
  }

// family.c
size_t alignment_for(size_t wanted);
bool has_own_malloc(void);

// These check a string with its end, or its first limit characters, and return its length.
size_t reads_string(const char *s, size_t limit);
size_t reads_wide(const wchar_t *s, size_t limit);

// These check a string whose length is not needed, or one that a call has written.
static inline void reads_text(const char *s) {
  if (in_heap(s)) reads_string(s, NO_LIMIT);
}

void wrote_string(char *s);
void wrote_wide(wchar_t *s);

EXPORT int vsnprintf(char *to, size_t n, const char *format, va_list args);

// formats.c. A format's characters have width bytes each.
void checks_printed(const void *format, size_t width, va_list args);
void checks_scanned(const char *format, int assigned, va_list args);
