// Finds the functions that the wrappers stand in for.
#include "wrap.h"

extern struct real __start_real_functions[], __stop_real_functions[];

void *look_up(struct real *r) {
  r->function = dlsym(RTLD_NEXT, r->name);
  return r->function;
}

// A C library lacks some, as musl does the fortified ones. No program for it calls those.
__attribute__((constructor)) static void look_up_all(void) {
  for (struct real *r = __start_real_functions; r < __stop_real_functions; r++) look_up(r);
  dlerror(); // the program must not find an error of ours
}
