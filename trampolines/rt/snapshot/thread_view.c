// Shows the snapshot's threads and signals to the tripwires. Only the caller runs, so each answer is exact.
#include "../kernel/thread.h"
#include "../probes/threads.h"
#include "snapshot.h"

static struct whereabouts *own(void) { return &current->whereabouts; }
static bool is_first(void) { return current == &first_thread; }
static u64 handler_of(int signal) { return action_of(signal).handler; }

// The first thread counts even after its exit. Another then runs the exit handlers in its stead.
static bool all_are(bool (*such)(const struct whereabouts *)) {
  EACH_THREAD(t) {
    if (!such(&t->whereabouts)) return false;
  }
  return such(&first_thread.whereabouts);
}

static bool sleeps_for_good(const struct thread *t) {
  return t->state == CALLING && t->wait.futex.state == QUEUED && !t->wait.has_deadline;
}

static bool all_else_asleep(void) {
  EACH_THREAD(t) {
    if (t != current && !sleeps_for_good(t)) return false;
  }
  return !has_armed_timer() && !any_signal_pending();
}

void show_own_threads(void) {
  static const struct thread_view view = {own, is_first, thread_block, all_are, all_else_asleep, handler_of};
  threads = &view;
}
