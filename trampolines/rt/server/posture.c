// Sees in /proc what the threads of a forked run are doing. The judge has the same rules, in trace/posture.go.
#include "../run/mutex.h"
#include "idle.h"

#include <sys/uio.h>

enum { STATUS_SIZE = 4096, LINE_SIZE = 512, MAX_GENERATIONS = 4 };

// A system call that a thread is in, in the order of /proc/PID/syscall.
struct blocked_call {
  u64 number, arg[6], sp, pc;
};

struct survey {
  struct look look;
  i64 process;
  u32 generation;
};

static i64 open_folder(i64 parent, const char *name) { return sys(openat, parent, name, O_RDONLY | O_DIRECTORY); }

static i64 open_process(i64 id) {
  char path[] = "/proc/0000000000";
  write_decimal(path + (base_name(path) - path), id);
  return open_folder(AT_FDCWD, path);
}

// Returns what follows the label in a text, or its end.
static const char *after_label(const char *text, const char *label) {
  for (; *text; text++) {
    const char *rest = after_prefix(text, label);
    if (rest) return rest;
  }
  return text;
}

static const char *read_hexadecimal(const char *text, u64 *value) {
  enum { TEN = 10 };
  for (*value = 0;; text++) {
    if (within(*text, '0', '9' + 1)) *value = *value << 4 | (*text - '0');
    else if (within(*text, 'a', 'f' + 1)) *value = *value << 4 | (*text - 'a' + TEN);
    else return text;
  }
}

static bool read_blocked_call(i64 thread, struct blocked_call *c) {
  char line[LINE_SIZE];
  read_short_file(thread, "syscall", line, sizeof line);
  const char *rest = read_decimal(line, &c->number);
  for (u64 *word = c->arg; word <= &c->pc; word++) {
    rest = after_prefix(rest, " 0x");
    if (!rest) return false;
    rest = read_hexadecimal(rest, word);
  }
  return true;
}

static enum posture event_wait(bool has_timeout) { return has_timeout ? TICKING : SETTLED; }

static bool peek(i64 process, void *to, u64 addr, u64 size) {
  struct iovec local = {to, size}, remote = {(void *)addr, size};
  return sys(process_vm_readv, process, &local, 1, &remote, 1, 0) == (i64)size;
}

// Says whether a thread that is in this call waits, by way of other threads or not, for a mutex that it holds.
static bool is_in_circle(i64 process, u64 thread, struct blocked_call c) {
  for (u32 i = 0; i < MAX_CIRCLE && waits_for_mutex(c.number, c.arg); i++) {
    u32 holder;
    if (!peek(process, &holder, c.arg[0] + MUTEX_OWNER, sizeof holder)) return false;
    if (holder == thread) return true;
    if (sys(tgkill, process, holder, 0)) return false; // it is no thread of this process
    i64 folder = open_process(holder);
    bool is_blocked = read_blocked_call(folder, &c);
    sys(close, folder);
    if (!is_blocked) return false;
  }
  return false;
}

// Of a wait until the time at addr. The sleeps of one function have the same sp and pc, so their lengths tell them apart.
static enum posture sleep_until(struct survey *s, u64 addr, bool absolute, int clock) {
  struct timespec time, now = {0};
  if (!addr || !peek(s->process, &time, addr, sizeof time)) return STUCK;
  if (absolute) sys(clock_gettime, clock, &now);
  else s->look.place += mix(time.tv_sec * NANOS_PER_SECOND + time.tv_nsec);
  return time.tv_sec - now.tv_sec < MAX_SLEPT / MILLIS_PER_SECOND ? TICKING : STUCK;
}

static enum posture futex_wait(struct survey *s, u32 operation, u64 addr) {
  int clock = operation & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
  return sleep_until(s, addr, (operation & FUTEX_CMD_MASK) != FUTEX_WAIT, clock);
}

static enum posture posture_in(struct survey *s, const struct blocked_call *c) {
  switch (c->number) {
  case SYS_read:
  case SYS_readv:
  case SYS_open:
  case SYS_openat:
  case SYS_pause:
  case SYS_rt_sigsuspend: return SETTLED;
  case SYS_recvfrom:
  case SYS_recvmsg:
  case SYS_recvmmsg:
  case SYS_accept:
  case SYS_accept4:
  case SYS_restart_syscall: return TICKING; // their timeouts cannot be seen
  case SYS_poll: return event_wait((i32)c->arg[2] >= 0);
  case SYS_epoll_wait:
  case SYS_epoll_pwait: return event_wait((i32)c->arg[3] >= 0);
  case SYS_ppoll:
  case SYS_rt_sigtimedwait: return event_wait(c->arg[2]);
  case SYS_epoll_pwait2: return event_wait(c->arg[3]);
  case SYS_select:
  case SYS_pselect6: return event_wait(c->arg[4]);
  case SYS_nanosleep: return sleep_until(s, c->arg[0], false, 0);
  case SYS_clock_nanosleep: return sleep_until(s, c->arg[2], c->arg[1] & TIMER_ABSTIME, c->arg[0]);
  case SYS_futex: return futex_wait(s, c->arg[1], c->arg[3]);
  case SYS_write:
  case SYS_writev:
  case SYS_sendto:
  case SYS_sendmsg:
  case SYS_wait4:
  case SYS_waitid:
  case SYS_flock:
  case SYS_fcntl: return STUCK;
  }
  return BUSY;
}

static void find_waker(i64 descriptors, const char *name, void *found) {
  char file[32];
  i64 size = sys(readlinkat, descriptors, name, file, sizeof file - 1);
  file[failed(size) ? 0 : size] = 0;
  *(bool *)found |= same_text(file, "anon_inode:[timerfd]") || after_prefix(file, "socket:");
}

// An alarm cannot be seen, but a program that sets one catches or blocks its signal.
static bool expects_alarm(i64 process) {
  char status[STATUS_SIZE];
  u64 caught, blocked;
  read_short_file(process, "status", status, sizeof status);
  read_hexadecimal(after_label(status, "\nSigCgt:\t"), &caught);
  read_hexadecimal(after_label(status, "\nSigBlk:\t"), &blocked);
  return (caught | blocked) & signal_bit(SIGALRM);
}

static bool has_had_children(i64 process) {
  enum { FAULTS_OF_CHILDREN = 8 }; // counted from the field after the name
  char stat[LINE_SIZE];
  read_short_file(process, "stat", stat, sizeof stat);
  const char *field = stat;
  for (const char *at = stat; *at; at++)
    if (*at == ')') field = at;
  for (int i = 0; i <= FAULTS_OF_CHILDREN; i++) field = after_label(field, " ");
  return *field != '0';
}

// Says whether a process may have a timer, a socket, or an orphan that still works for it.
static bool may_be_woken(i64 id) {
  i64 process = open_process(id), descriptors = open_folder(process, "fd");
  char timers[LINE_SIZE];
  read_short_file(process, "timers", timers, sizeof timers);
  bool found = *timers || expects_alarm(process) || has_had_children(process);
  if (!found) each_entry(descriptors, find_waker, &found);
  sys(close, descriptors);
  sys(close, process);
  return found;
}

static void add_family(struct survey *s, i64 id);

static void add_children(struct survey *s, i64 thread) {
  char children[LINE_SIZE];
  bool listed = !failed(read_short_file(thread, "children", children, sizeof children));
  if (!listed && s->look.posture == SETTLED) s->look.posture = TICKING; // one may still be at work
  for (const char *rest = children; *rest && s->look.posture != BUSY; rest = after_label(rest, " ")) {
    u64 id;
    read_decimal(rest, &id);
    add_family(s, id);
  }
}

// Returns the letter for the thread's state.
static __attribute__((noinline)) char read_status(i64 thread, u64 *switches) {
  char status[STATUS_SIZE];
  read_short_file(thread, "status", status, sizeof status);
  read_decimal(after_label(status, "\nvoluntary_ctxt_switches:\t"), switches);
  return *after_label(status, "\nState:\t");
}

static void add_blocked_thread(struct survey *s, const char *name, const struct blocked_call *c) {
  u64 id;
  read_decimal(name, &id);
  enum posture posture = is_in_circle(s->process, id, *c) ? DEADLOCKED : posture_in(s, c);
  if (posture == STUCK && (c->number == SYS_nanosleep || c->number == SYS_clock_nanosleep)) s->look.sleeper = id;
  s->look.posture = MAX(s->look.posture, posture);
  s->look.place += mix(mix(c->pc) ^ c->sp);
}

static void add_thread(i64 threads, const char *name, void *context) {
  struct survey *s = context;
  if (s->look.posture == BUSY) return;
  i64 thread = open_folder(threads, name);
  struct blocked_call c;
  u64 switches;
  char state = read_status(thread, &switches);
  if (state == 'S' && read_blocked_call(thread, &c)) {
    add_blocked_thread(s, name, &c);
    s->look.switches += switches;
    add_children(s, thread);
  } else if (state != 'Z') {
    s->look.posture = BUSY;
  }
  sys(close, thread);
}

static void add_family(struct survey *s, i64 id) {
  struct survey inner = {s->look, id, s->generation + 1};
  i64 process = open_process(id), threads = open_folder(process, "task");
  if (failed(threads) || inner.generation > MAX_GENERATIONS) inner.look.posture = BUSY;
  each_entry(threads, add_thread, &inner);
  sys(close, threads);
  sys(close, process);
  if (inner.look.posture == SETTLED && may_be_woken(id)) inner.look.posture = TICKING;
  s->look = inner.look;
}

// It reads the threads twice, since one that has been read may be woken by one that has not.
struct look look_at(i64 process) {
  struct survey first = {0}, second = {0};
  add_family(&first, process);
  if (first.look.posture == BUSY) return first.look;
  add_family(&second, process);
  if (second.look.place != first.look.place || second.look.switches != first.look.switches) second.look.posture = BUSY;
  return second.look;
}

i64 find_orphan(i64 group) {
  char children[LINE_SIZE];
  read_short_file(AT_FDCWD, "/proc/thread-self/children", children, sizeof children);
  for (const char *rest = children; *rest; rest = after_label(rest, " ")) {
    u64 id;
    read_decimal(rest, &id);
    if (sys(getpgid, id) == group) return id;
  }
  return 0;
}
