// operator new and delete of C++. The C++ library's would reach malloc and free anyway. They are here so that
// a report starts at their caller, and so that no form falls to a library such as jemalloc, which has them all.
#include "wrap.h"

static bool is_replaced(void);

// When memory runs out, the C++ library's own version does the throwing. The second argument may be an alignment.
#define NEW(name, alignment)                                              \
  EXPORT void *name(size_t size, size_t second, size_t third) {           \
    void *p = is_replaced() ? NULL : allocate(size, alignment, CALLER);   \
    return p ? p : RARE(name)(size, second, third);                       \
  }

#define DELETE(name)                                                      \
  EXPORT void name(void *p, size_t second, size_t third) {                \
    if (is_replaced()) RARE(name)(p, second, third);                      \
    else if (p) release(p, CALLER);                                       \
  }

#define NEW_FORMS(name)                               \
  NEW(name, ALIGNMENT)                                \
  NEW(name##RKSt9nothrow_t, ALIGNMENT)                \
  NEW(name##St11align_val_t, alignment_for(second))   \
  NEW(name##St11align_val_tRKSt9nothrow_t, alignment_for(second))

#define DELETE_FORMS(name)          \
  DELETE(name)                      \
  DELETE(name##m)                   \
  DELETE(name##RKSt9nothrow_t)      \
  DELETE(name##St11align_val_t)     \
  DELETE(name##mSt11align_val_t)    \
  DELETE(name##St11align_val_tRKSt9nothrow_t)

NEW_FORMS(_Znwm)
NEW_FORMS(_Znam)
DELETE_FORMS(_ZdlPv)
DELETE_FORMS(_ZdaPv)

// If the program has its own of some forms, the others must lead to those, as the C++ library's do.
static bool is_replaced(void) {
  static bool known, replaced;
  if (__atomic_load_n(&known, __ATOMIC_ACQUIRE)) return replaced;
  bool has_own = has_own_malloc() || IS_OVERRIDDEN(_Znwm) || IS_OVERRIDDEN(_Znam) || IS_OVERRIDDEN(_ZdlPv) ||
                 IS_OVERRIDDEN(_ZdaPv) || IS_OVERRIDDEN(_ZnwmSt11align_val_t);
  replaced = has_own && RARE(_Znwm); // a plugin's C++ library is out of sight
  dlerror();
  __atomic_store_n(&known, true, __ATOMIC_RELEASE);
  return replaced;
}

__attribute__((constructor)) static void look_for_operators(void) { is_replaced(); }
