// Futexes. Only one thread runs at a time, so no change of a word needs to be atomic.
#pragma once
#include "thread.h"

#include <linux/futex.h>

// futex_queue.c
// To Linux, a word's private futex and its shared one are two.
static inline u64 futex_key(u64 addr, bool is_shared) { return addr | is_shared; }
void queue_on_futex(struct thread *t, u64 key, u32 bits, int state);
struct thread *first_on_futex(u64 key, u32 bits); // the one that has waited longest, or NULL
i64 wake_futex(u64 key, u32 bits, u32 most);      // how many it woke, or -EINVAL if one waits for a lock
i64 read_futex_deadline(u64 addr, u32 clock, u64 *time); // FOR_EVER if addr is 0

// futex_lock.c
i64 lock_futex(u64 addr, u64 key, u64 deadline);
i64 try_futex(u64 addr);
i64 unlock_futex(u64 addr, u64 key);
void release_futex_locks(void); // those of the current thread, which is exiting
