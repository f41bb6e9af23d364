// Finds threads that wait for each other's mutexes. That is a hang, whatever the program's other threads wait for.
#include "../run/mutex.h"
#include "thread.h"

// Returns the thread whose mutex this one waits for, or NULL.
static const struct thread *holder_for(const struct thread *t) {
  u32 id;
  if (t->state != CALLING || !waits_for_mutex(t->call.number, t->call.arg)) return NULL;
  return copy_in(&id, t->call.arg[0] + MUTEX_OWNER, sizeof id) ? NULL : find_thread(id);
}

bool has_deadlock(void) {
  EACH_THREAD(t) {
    const struct thread *holder = holder_for(t);
    for (u32 i = 1; i < MAX_CIRCLE && holder && holder != t; i++) holder = holder_for(holder);
    if (holder == t) return true;
  }
  return false;
}
