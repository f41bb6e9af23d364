// Crashes a few calls deep, for tools to report. -DLIBRARY builds the callees alone, and -DUSER their caller.
#include "../cases/case.h"

KEEP int outer(int);

#ifndef USER
KEEP static int fault(int how) {
#ifdef OTHER_BUILD
  sink += in[1] * in[2];
#endif
  if (how == 'A') abort();
  return how == 'S' ? *(volatile int *)8 : 0;
}
KEEP static int middle(int how) { return fault(how) + 3; }
KEEP int outer(int how) { return middle(how) + 5; }
#endif

#ifndef LIBRARY
int main(int argc, char **argv) { return outer(argv[1][0]) + 1; }
#endif
