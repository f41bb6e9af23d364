// The threads that wait on a futex. Each holds its own place in the queue, as a ticket.
#include "futex.h"

static RESTORED u64 tickets;

void queue_on_futex(struct thread *t, u64 key, u32 bits, int state) {
  tickets++;
  t->wait.futex = (struct futex_wait){.state = state, .bits = bits, .key = key, .ticket = tickets};
  needs_scheduler = true;
}

struct thread *first_on_futex(u64 key, u32 bits) {
  struct thread *first = NULL;
  EACH_THREAD(t) {
    const struct futex_wait *w = &t->wait.futex;
    if (w->key != key || !(w->bits & bits) || w->state == WOKEN) continue;
    if (!first || w->ticket < first->wait.futex.ticket) first = t;
  }
  return first;
}

i64 wake_futex(u64 key, u32 bits, u32 most) {
  for (u32 woken = 0; woken < most; woken++) {
    struct thread *t = first_on_futex(key, bits);
    if (!t) return woken;
    if (t->wait.futex.state == QUEUED_FOR_LOCK) return -EINVAL;
    t->wait.futex.state = WOKEN;
  }
  return most;
}

i64 read_futex_deadline(u64 addr, u32 clock, u64 *time) {
  *time = FOR_EVER;
  i64 error = addr ? read_nanos(addr, time) : 0;
  *time = run_time_at(clock, *time);
  return error;
}
