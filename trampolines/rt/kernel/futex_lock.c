// Futexes whose word names their owner: those that inherit priority, and robust ones. No thread has a priority here.
#include "futex.h"

static i64 write_word(u64 addr, u32 word) { return copy_out(addr, &word, sizeof word); }

i64 try_futex(u64 addr) {
  u32 word;
  if (copy_in(&word, addr, sizeof word)) return -EFAULT;
  u32 id = word & FUTEX_TID_MASK;
  if (id == current->id) return -EDEADLK;
  if (!id) return write_word(addr, current->id | (word & FUTEX_OWNER_DIED));
  if (!is_own_task(id)) step_aside(REASON_PROCESS, SYS_futex);
  if (write_word(addr, word | FUTEX_WAITERS)) return -EFAULT;
  const struct thread *owner = find_thread(id);
  return owner && owner->state != EXITED ? -EAGAIN : -ESRCH;
}

// A signal's handler runs, and the call is then made again.
i64 lock_futex(u64 addr, u64 key, u64 deadline) {
  if (current->wait.futex.state == NOT_QUEUED) {
    i64 result = try_futex(addr);
    if (result != -EAGAIN) return result;
    queue_on_futex(current, key, FUTEX_BITSET_MATCH_ANY, QUEUED_FOR_LOCK);
    copy_in(&current->wait.futex.owner, addr, sizeof(u32));
    current->wait.futex.owner &= FUTEX_TID_MASK;
    current->wait.always_restarts = true;
  }
  return deadline == FOR_EVER || wait_until(deadline) ? NOT_YET : -ETIMEDOUT;
}

static i64 hand_over(u64 addr, struct thread *to, u32 flags) {
  to->wait.futex.state = WOKEN;
  EACH_THREAD(t) {
    if (t->wait.futex.key == to->wait.futex.key) t->wait.futex.owner = to->id;
  }
  return write_word(addr, to->id | FUTEX_WAITERS | flags);
}

i64 unlock_futex(u64 addr, u64 key) {
  u32 word;
  if (copy_in(&word, addr, sizeof word)) return -EFAULT;
  if ((word & FUTEX_TID_MASK) != current->id) return -EPERM;
  struct thread *next = first_on_futex(key, FUTEX_BITSET_MATCH_ANY);
  if (!next) return write_word(addr, 0);
  return next->wait.futex.state == QUEUED_FOR_LOCK ? hand_over(addr, next, 0) : -EINVAL;
}

static void pass_on_awaited_locks(void) {
  EACH_THREAD(t) {
    const struct futex_wait *w = &t->wait.futex;
    if (w->state != QUEUED_FOR_LOCK || w->owner != current->id) continue;
    hand_over(w->key & -sizeof(u32), first_on_futex(w->key, FUTEX_BITSET_MATCH_ANY), FUTEX_OWNER_DIED);
  }
}

// The lowest bit of an entry says that its lock inherits priority.
static void release_robust_lock(u64 entry, i64 offset, bool is_under_way) {
  bool inherits = entry & 1;
  u64 addr = (entry & ~1UL) + offset;
  u32 word;
  if (addr % sizeof word || copy_in(&word, addr, sizeof word)) return;
  u32 id = word & FUTEX_TID_MASK;
  if (id == current->id) write_word(addr, (word & FUTEX_WAITERS) | FUTEX_OWNER_DIED);
  bool is_awaited = id == current->id ? word & FUTEX_WAITERS : is_under_way && !id;
  if (is_awaited && !inherits) wake_futex(futex_key(addr, true), FUTEX_BITSET_MATCH_ANY, 1);
}

static void release_robust_list(u64 list) {
  struct {
    u64 first;
    i64 offset;
    u64 under_way;
  } head;
  if (!list || copy_in(&head, list, sizeof head)) return;
  u64 entry = head.first;
  for (u32 count = 0; (entry & ~1UL) != list && count < ROBUST_LIST_LIMIT; count++) {
    if (entry != head.under_way) release_robust_lock(entry, head.offset, false);
    if (copy_in(&entry, entry & ~1UL, sizeof entry)) return;
  }
  if (head.under_way) release_robust_lock(head.under_way, head.offset, true);
}

void release_futex_locks(void) {
  pass_on_awaited_locks();
  release_robust_list(current->robust_list);
}
