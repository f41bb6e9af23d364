// How the fork server gives a run its input, and sees that a program which never exits is done with it.
#pragma once
#include "../run/run.h"

#include <sys/wait.h>

static inline void kill_group(i64 id) {
  sys(kill, -id, SIGKILL);
  while (sys(wait4, -id, NULL, __WALL) > 0) {}
}

// feed.c
void open_feed(void);
bool feed_is_flowing(void);
bool refill_feed(void); // says whether there was more to write, and room for it
bool feed_was_read(void);
void take_feed(void); // as standard input
void close_feed(void);

// posture.c
// What a thread is doing. A run has the highest of its threads'.
enum posture {
  STUCK,      // it waits for a lock, a child or room to write, or in one long sleep
  SETTLED,    // it waits for an event, and only that can wake it
  TICKING,    // it waits, and time may wake it
  DEADLOCKED, // it is one of a circle of threads that wait for each other's mutexes
  BUSY,
};

struct look {
  enum posture posture;
  u64 place;    // stands for the calls that the threads wait in
  u64 switches; // grows whenever one of them has woken, and waits again
  i64 sleeper;  // a thread that is in a long sleep, or 0
};
struct look look_at(i64 process);
i64 find_orphan(i64 group); // the oldest that has become our child, or 0

// sleeper.c
bool waits_after_sleep(i64 process, const struct look *asleep); // it ends the run

// idle.c
struct idleness {
  u64 slept;         // by the same input in the snapshot, before it did what is to be repeated
  bool trusts_haunts;
  u64 rested;        // how long the run has been seen ticking
  struct look first; // of those since it was last seen elsewhere
  struct look last;
  u32 awake;         // looks in a row that did not find it ticking
};
struct idleness new_idleness(u64 slept, u64 now);
bool has_ended(struct idleness *i, const struct look *now, u64 interval);
u64 excused_time(const struct idleness *i);
bool was_ticking(const struct idleness *i);
bool sleeps_in_loop(const struct idleness *i, i64 process);
void note_run_end(const struct idleness *i, bool idle);
