// Clears away what the runtime in a file of version 1 did before it was led here.
#include "server.h"

enum { LAST_SIGNAL = 64, PATCH_LOG_SIZE = 4 << 20 };

void leave_version_1(const struct header *program) {
  const struct door *its_own = (const void *)SHARED_ADDR;
  sys(munmap, SHARED_ADDR, its_own->unused[1]); // there it has the size
  sys(munmap, PRIVATE_ADDR - PATCH_LOG_SIZE, PATCH_LOG_SIZE);
  for (int number = 1; number <= LAST_SIGNAL; number++) {
    struct action action = {0}, by_default = {0};
    sys(rt_sigaction, number, NULL, &action, sizeof(signal_set));
    if (within(action.handler, (u64)program, bias_of(program) + program->copy))
      sys(rt_sigaction, number, &by_default, NULL, sizeof(signal_set));
  }
}
