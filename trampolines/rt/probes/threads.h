// What tripwires need to know of a run's threads and signals. Linux answers in a forked run, and the snapshot for its own.
#pragma once
#include "../run/run.h"
#include "../run/whereabouts.h"

struct thread_view {
  struct whereabouts *(*own)(void); // NULL if there is no room to keep them
  bool (*is_first)(void);           // the caller is the thread with which the process began
  u64 (*block)(void);               // the caller's base of fs
  bool (*all_are)(bool (*such)(const struct whereabouts *));
  // Nothing will happen unless the caller makes it: every other thread waits on a futex with no timeout,
  // no timer is set, and no signal is pending.
  bool (*all_else_asleep)(void);
  u64 (*handler_of)(int signal); // the program's own, or SIG_DFL or SIG_IGN
};

// real_threads.c
extern const struct thread_view real_threads;

// tripwires.c
extern const struct thread_view *threads; // real_threads, until the snapshot says otherwise
bool trips(u32 sets); // whether a tripwire of these sets ends the run
_Noreturn void trip(u64 where);
bool note_routine(const struct module *m, u32 function);
void note_wait(u32 wait);
