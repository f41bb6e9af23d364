// The signals that have been sent and not yet taken, in the order in which they came.
#include "thread.h"

enum {
  MAX_QUEUED = 4096, // as RLIMIT_SIGPENDING would
  FIRST_REAL_TIME = 32,
  // Linux takes these first.
  SYNCHRONOUS = 1 << (SIGSEGV - 1) | 1 << (SIGBUS - 1) | 1 << (SIGILL - 1) | 1 << (SIGTRAP - 1) | 1 << (SIGFPE - 1) |
                1 << (SIGSYS - 1),
};

struct queued {
  struct queued *next;
  struct thread *to; // or NULL
  struct signal signal;
};

RESTORED signal_set process_pending;
static RESTORED struct queued *queue, *spare;
static RESTORED u32 queue_length;

bool any_signal_pending(void) { return queue; }

static signal_set *pending_of(struct thread *t) { return t ? &t->pending : &process_pending; }

// Only what was sent with a value is refused when there are too many.
bool queue_signal(struct thread *to, const struct signal *s) {
  bool is_pending = *pending_of(to) & signal_bit(s->number);
  if (is_pending && s->number < FIRST_REAL_TIME && s->code != SI_TIMER) return true;
  if (queue_length >= MAX_QUEUED && s->number >= FIRST_REAL_TIME && s->code != SI_TIMER) {
    if (s->code != SI_USER) return false;
    if (is_pending) return true;
  }
  struct queued *added = spare ? spare : allocate(sizeof *added), **end = &queue;
  spare = added->next;
  *added = (struct queued){NULL, to, *s};
  while (*end) end = &(*end)->next;
  *end = added;
  queue_length++;
  *pending_of(to) |= signal_bit(s->number);
  needs_scheduler = true;
  return true;
}

static void remove_queued(struct queued **link) {
  struct queued *removed = *link;
  *link = removed->next;
  removed->next = spare;
  spare = removed;
  queue_length--;
  for (const struct queued *q = queue; q; q = q->next)
    if (q->to == removed->to && q->signal.number == removed->signal.number) return;
  *pending_of(removed->to) &= ~signal_bit(removed->signal.number);
}

static bool dequeue_from(struct thread *t, signal_set wanted, struct signal *s) {
  wanted &= *pending_of(t);
  if (!wanted) return false;
  int number = __builtin_ctzl(wanted & SYNCHRONOUS ? wanted & SYNCHRONOUS : wanted) + 1;
  struct queued **link = &queue;
  while ((*link)->to != t || (*link)->signal.number != number) link = &(*link)->next;
  *s = (*link)->signal;
  remove_queued(link);
  return true;
}

bool dequeue_signal(signal_set of_thread, signal_set of_process, struct signal *s) {
  return dequeue_from(current, of_thread, s) || dequeue_from(NULL, of_process, s);
}

void discard_signals(signal_set numbers, const struct thread *only) {
  for (struct queued **link = &queue; *link;) {
    if (numbers & signal_bit((*link)->signal.number) && (!only || (*link)->to == only)) remove_queued(link);
    else link = &(*link)->next;
  }
}

static struct queued **link_of_timer(i32 timer) {
  struct queued **link = &queue;
  while (*link && ((*link)->signal.code != SI_TIMER || (*link)->signal.timer != timer)) link = &(*link)->next;
  return link;
}

struct signal *queued_by_timer(i32 timer) {
  struct queued *q = *link_of_timer(timer);
  return q ? &q->signal : NULL;
}

void discard_timer_signal(i32 timer) {
  struct queued **link = link_of_timer(timer);
  if (*link) remove_queued(link);
}

signal_set pending_signals(void) { return current->pending | process_pending; }

bool take_signal(signal_set wanted, siginfo_t *info) {
  struct signal s;
  if (!dequeue_signal(wanted, wanted, &s)) return false;
  zero(info, sizeof *info);
  copy(info, &s, sizeof s);
  return true;
}
