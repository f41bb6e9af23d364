// What the tripwires keep for each thread.
#pragma once
#include "../base/base.h"

// Where a thread was last seen. A new thread's is all zero.
struct whereabouts {
  u32 left_in; // the number of the run in which it hit a tripwire
  u32 sets;    // the offset in shared memory of a byte with the Arm bits under which that place is off the way, or 0
};
