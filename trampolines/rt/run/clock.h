// The clocks that a program reads with no system call, through the vDSO.
#pragma once
#include "run.h"

#define FIXED_EPOCH 1700000000L // in seconds: what every clock starts at, in a campaign that must repeat

struct clock_functions {
  void *clock_gettime, *gettimeofday, *time;
};
bool redirect_clocks(const struct clock_functions *to); // false if the program still reads the real ones
