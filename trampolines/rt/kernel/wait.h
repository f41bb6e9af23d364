// What a handler needs in order to wait: the run's clock, deadlines, and the signals that end a wait.
//
// A handler that cannot go on changes nothing and returns NOT_YET. Other threads then run, or the clock jumps,
// and it is called again with the same arguments. If a signal's handler is due meanwhile, a call that returned
// a bare NOT_YET is restarted or fails, as SA_RESTART says. One that uses wait_up_to gets -EINTR from it instead.
#pragma once
#include "parts.h"

#include <sys/time.h>

// Times are in nanoseconds. One that is too far off to count is FOR_EVER.
#define FOR_EVER (~0UL)
static inline u64 later_by(u64 time, u64 span) { return time + span < time ? FOR_EVER : time + span; }

enum { NANOS_PER_MICRO = 1000 };
static inline struct timeval timeval_of(u64 nanos) {
  return (struct timeval){nanos / NANOS_PER_SECOND, nanos % NANOS_PER_SECOND / NANOS_PER_MICRO};
}

// time.c
u64 run_time(void);                     // the run's clock, which never goes back
u64 time_on(u32 clock);                 // what the program reads on a clock, such as CLOCK_REALTIME
u64 run_time_at(u32 clock, u64 time);   // the run's time when that clock shows this; 0 if that was before it began
i64 nanos_from(struct timespec time, u64 *nanos); // 0 or -EINVAL
i64 read_nanos(u64 addr, u64 *nanos);   // the same for a timespec of the program's, or -EFAULT
i64 write_nanos(u64 addr, u64 nanos);   // as a timespec

// wait.c
// Each returns NOT_YET, or 0 once the time has come, or -EINTR. The deadline is fixed when the call is first tried.
i64 wait_up_to(u64 span);
i64 wait_until(u64 time);
bool is_interrupted(void); // a handler is due
u64 time_left(void);    // until that deadline
void wake_at(u64 time); // something may be ready then; it holds until the call's next try
// How many bytes the call has moved in its earlier tries, for one that goes on in steps, as a long write does.
// It starts at 0. If it is not 0 when a signal comes, it is the call's result.
u64 *call_progress(void);

// signals.c
i64 wait_with_mask(u64 addr, u64 size); // blocks just these signals until the call ends; addr may be 0; 0 or an error
void raise_signal(int number);          // at the calling thread, as SIGPIPE is; it is delivered when the call ends
signal_set pending_signals(void);       // for the calling thread
bool take_signal(signal_set wanted, siginfo_t *info); // removes the next of these that is pending
