// How a wait for one of glibc's mutexes looks from outside. No other common lock says who holds it.
#pragma once
#include "run.h"

#include <linux/futex.h>

enum {
  MUTEX_CONTENDED = 2, // the value of its futex
  MUTEX_OWNER = 8,     // how far behind that the holder's id lies
  MAX_CIRCLE = 16,     // of threads that wait for each other; a longer one is not seen
};

static inline bool waits_for_mutex(u64 number, const u64 arg[6]) {
  return number == SYS_futex && ((u32)arg[1] & FUTEX_CMD_MASK) == FUTEX_WAIT && (u32)arg[2] == MUTEX_CONTENDED && !arg[3];
}
