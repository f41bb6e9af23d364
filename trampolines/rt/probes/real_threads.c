// Asks Linux about the threads of a forked run, which go on running meanwhile. Where it gives no answer, no run trips.
#include "threads.h"

#include <asm/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>

enum { MAX_SEEN = 256 }; // threads in one run

static struct seen {
  i32 id;
  struct whereabouts whereabouts;
} seen[MAX_SEEN];
static u32 seen_count;

static u32 count_seen(void) {
  u32 count = __atomic_load_n(&seen_count, __ATOMIC_SEQ_CST);
  return MIN(count, MAX_SEEN);
}

static struct whereabouts *own(void) {
  i32 id = sys(gettid);
  for (u32 i = count_seen(); i-- > 0;)
    if (seen[i].id == id) return &seen[i].whereabouts;
  if (count_seen() == MAX_SEEN) return NULL;
  u32 index = __atomic_fetch_add(&seen_count, 1, __ATOMIC_SEQ_CST);
  if (index >= MAX_SEEN) return NULL;
  seen[index].id = id;
  return &seen[index].whereabouts;
}

static bool is_first(void) { return sys(gettid) == sys(getpid); }

static u64 block(void) {
  u64 base = 0;
  sys(arch_prctl, ARCH_GET_FS, &base);
  return base;
}

// The order matters. A thread that was such before the count, and is alive after it, was among those counted.
static bool all_are(bool (*such)(const struct whereabouts *)) {
  enum { OTHER_LINKS = 2, BITS = 64 }; // a folder has a link for each folder in it, and two more
  u64 were_such[MAX_SEEN / BITS] = {0};
  u32 count = count_seen();
  for (u32 i = 0; i < count; i++) were_such[i / BITS] |= (u64)such(&seen[i].whereabouts) << i % BITS;
  struct stat folder;
  if (failed(sys(stat, "/proc/self/task", &folder))) return false;
  u64 alive = 0;
  i32 process = sys(getpid);
  for (u32 i = 0; i < count; i++) alive += were_such[i / BITS] >> i % BITS & 1 && sys(tgkill, process, seen[i].id, 0) == 0;
  return alive > 0 && alive + OTHER_LINKS == folder.st_nlink;
}

static const char *next_word(const char *text) {
  while (*text && *text++ != ' ') {}
  return text;
}

// The file has the number and the arguments of the call in which a thread is blocked, and "running" once it is woken.
static bool sleeps_for_good(i64 thread) {
  enum { BEFORE_TIMEOUT = 3, LINE = 256 };
  char text[LINE];
  u64 number;
  if (read_short_file(thread, "syscall", text, sizeof text) <= 0) return false;
  const char *argument = next_word(read_decimal(text, &number));
  for (int i = 0; i < BEFORE_TIMEOUT; i++) argument = next_word(argument);
  return number == SYS_futex && after_prefix(argument, "0x0 ");
}

// Returns how often a thread has gone to sleep, plus one, or 0.
static u64 count_sleeps(i64 thread) {
  char text[PAGE_SIZE];
  if (read_short_file(thread, "status", text, sizeof text) <= 0) return 0;
  for (const char *at = text; *at; at++) {
    const char *value = after_prefix(at, "\nvoluntary_ctxt_switches:\t");
    u64 count;
    if (value && read_decimal(value, &count) != value) return count + 1;
  }
  return 0;
}

struct roll_call {
  u64 caller, sleeps;
  bool counts_first, failed;
};

static void call_thread(i64 folder, const char *name, void *context) {
  struct roll_call *roll = context;
  u64 id;
  read_decimal(name, &id);
  if (roll->failed || id == roll->caller) return;
  i64 thread = sys(openat, folder, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  u64 sleeps = roll->counts_first ? count_sleeps(thread) : 0;
  roll->failed = !sleeps_for_good(thread);
  if (!roll->counts_first) sleeps = count_sleeps(thread);
  roll->failed |= !sleeps;
  roll->sleeps += mix(mix(id) + sleeps);
  if (!failed(thread)) sys(close, thread);
}

static struct roll_call call_roll(bool counts_first) {
  struct roll_call roll = {.caller = sys(gettid), .counts_first = counts_first};
  i64 folder = sys(open, "/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  roll.failed = failed(folder);
  if (roll.failed) return roll;
  each_entry(folder, call_thread, &roll);
  sys(close, folder);
  return roll;
}

static bool expects_signal(void) {
  for (int which = ITIMER_REAL; which <= ITIMER_PROF; which++) {
    struct itimerval timer;
    if (failed(sys(getitimer, which, &timer)) || timer.it_value.tv_sec || timer.it_value.tv_usec) return true;
  }
  char timers[2];
  signal_set pending = 0;
  siginfo_t child;
  return read_short_file(AT_FDCWD, "/proc/self/timers", timers, sizeof timers) != 0 ||
         sys(waitid, P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) != -ECHILD ||
         failed(sys(rt_sigpending, &pending, sizeof pending)) || pending;
}

// One thread may wake another that was already asked. So all are asked twice, and none may have slept anew in between.
static bool all_else_asleep(void) {
  struct roll_call first = call_roll(true);
  if (first.failed || expects_signal()) return false;
  struct roll_call second = call_roll(false);
  return !second.failed && first.sleeps == second.sleeps;
}

static u64 handler_of(int signal) {
  struct action action = {0};
  sys(rt_sigaction, signal, NULL, &action, sizeof(signal_set));
  return in_runtime(action.handler) ? (u64)SIG_DFL : action.handler;
}

const struct thread_view real_threads = {own, is_first, block, all_are, all_else_asleep, handler_of};
