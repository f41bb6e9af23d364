// Decides whether a tripwire ends the run.
//
// A thread that hits one has left the way for good: it will neither reach a target, nor start a thread or install a handler that
// does. If only one thread can be on the way, that ends the run. Otherwise the run goes on until all have left.
#include "threads.h"

// A run that other threads keep alive through so many tripwires is disarmed, since each costs a call of the runtime.
enum { PATIENCE = 4096 };

const struct thread_view *threads = &real_threads;

// What the tripwires of the current run have seen.
static struct {
  u32 run, hits;
  bool was_quiet;
} tally;

static void note_place(u64 offset) {
  struct whereabouts *own = threads->own();
  if (own && offset <= UINT32_MAX) own->sets = offset;
}

// Only a thread's first function says where it is going. A later one may be a handler or a destructor.
// Returns whether this one may be the first.
bool note_routine(const struct module *m, u32 function) {
  const struct whereabouts *own = threads->own();
  if (own && own->sets) return false;
  note_place(setup.modules[m - modules].state + sizeof(struct state) + function);
  return true;
}

void note_wait(u32 wait) { note_place((u64)&control->waits[wait % MAX_WAITS] - SHARED_ADDR); }

static bool has_left(const struct whereabouts *thread) {
  u32 sets = thread->sets && thread->sets < setup.size ? *(u8 *)SHARED(thread->sets) : 0;
  return thread->left_in == control->current || sets & control->arm;
}

static bool has_handler(signal_set signals) {
  for (int number = 1; signals; number++, signals >>= 1)
    if (signals & 1 && threads->handler_of(number) > (u64)SIG_IGN) return true;
  return false;
}

static bool all_have_left(u32 armed) {
  enum { CANCEL = 32, SET_ID = 33 }; // the C library's own, whose handlers run nothing of the program's
  signal_set programs = ~(signal_bit(CANCEL) | signal_bit(SET_ID));
  // Threads come first. Once all have left, none installs a handler that matters.
  return threads->all_are(has_left) && !(armed & ARM_HANDLED && has_handler(programs));
}

// The caller will wake nobody, so those who sleep stay asleep. It must be the first thread, since another's end wakes its joiner.
static bool none_will_wake(void) {
  signal_set unasked = signal_bit(SIGILL) | signal_bit(SIGTRAP) | signal_bit(SIGABRT) | signal_bit(SIGBUS) | signal_bit(SIGFPE) |
                       signal_bit(SIGSEGV) | signal_bit(SIGPIPE) | signal_bit(SIGCHLD) | signal_bit(SIGURG) |
                       signal_bit(SIGXCPU) | signal_bit(SIGXFSZ) | signal_bit(SIGIO) | signal_bit(SIGSYS);
  return threads->is_first() && threads->all_else_asleep() && !has_handler(unasked);
}

// Marks the caller as having left. Asking after the others is dear, so it returns true only on news, and ever more rarely without.
static bool is_worth_asking(bool quiet) {
  if (tally.run != control->current) tally = (typeof(tally)){.run = control->current};
  u32 hits = __atomic_add_fetch(&tally.hits, 1, __ATOMIC_RELAXED);
  if (hits >= PATIENCE) set_armed(0);

  struct whereabouts *own = threads->own();
  bool is_news = own && own->left_in != control->current;
  if (is_news) __atomic_store_n(&own->left_in, control->current, __ATOMIC_SEQ_CST);
  bool fell_quiet = quiet && !tally.was_quiet && threads->is_first();
  if (fell_quiet) tally.was_quiet = true;
  return is_news || fell_quiet || (hits & (hits - 1)) == 0;
}

static bool may_end(u32 sets, u32 armed) {
  if (!(armed & ARM_CONCURRENT)) return true;
  bool quiet = sets & armed & ARM_QUIET;
  if (!is_worth_asking(quiet) || !(all_have_left(armed) || (quiet && none_will_wake()))) return false;
  return state_of(0)->armed; // another thread may have reached a target, or forked, in the meantime
}

bool trips(u32 sets) {
  u32 armed = state_of(0)->armed;
  return sets & armed && may_end(sets, armed);
}

_Noreturn void trip(u64 where) {
  run->places[0] = where;
  end_run(STATUS_TRIPPED, 0);
}
