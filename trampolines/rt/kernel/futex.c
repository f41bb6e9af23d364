// The futex call.
#include "futex.h"

#ifndef FUTEX_LOCK_PI2
#define FUTEX_LOCK_PI2 13
#endif

// The arguments, by the names of the manual.
struct request {
  u64 addr;
  u32 command, value;
  u64 timeout; // or a second count
  u64 addr2;
  u32 value3;
  bool is_shared;
  u32 clock;
};

static i64 find_key(const struct request *r, u64 addr, u64 *key) {
  u32 word;
  if (addr % sizeof word) return -EINVAL;
  if (!is_user_range(addr, sizeof word) || (r->is_shared && copy_in(&word, addr, sizeof word))) return -EFAULT;
  *key = futex_key(addr, r->is_shared);
  return 0;
}

static i64 expect_value(u64 addr, u32 value) {
  u32 word;
  if (copy_in(&word, addr, sizeof word)) return -EFAULT;
  return word == value ? 0 : -EAGAIN;
}

// The deadline is only looked at in the first try.
static i64 go_on_waiting(bool is_timed, u64 deadline) {
  if (current->wait.futex.state == WOKEN) return 0;
  if (!is_timed) return NOT_YET;
  i64 result = wait_until(deadline);
  return result ? result : -ETIMEDOUT;
}

static i64 read_deadline(const struct request *r, u64 *deadline) {
  if (r->command != FUTEX_WAIT || !r->timeout) return read_futex_deadline(r->timeout, r->clock, deadline);
  u64 span = 0;
  i64 error = read_nanos(r->timeout, &span);
  *deadline = later_by(run_time(), span);
  return error;
}

static i64 wait(const struct request *r, u32 bits) {
  u64 key, deadline;
  i64 error = read_deadline(r, &deadline);
  if (!error && !bits) error = -EINVAL;
  if (!error) error = find_key(r, r->addr, &key);
  if (!error) error = expect_value(r->addr, r->value);
  if (error) return error;
  queue_on_futex(current, key, bits, QUEUED);
  return go_on_waiting(r->timeout, deadline);
}

// Linux wakes one even if it is asked for none.
static u32 count_to_wake(i32 asked) { return MAX(asked, 1); }

static i64 wake(const struct request *r, u32 bits) {
  u64 key;
  i64 error = bits ? find_key(r, r->addr, &key) : -EINVAL;
  return error ? error : wake_futex(key, bits, count_to_wake(r->value));
}

static i64 requeue(const struct request *r) {
  u64 from, to;
  i64 error = (i32)r->value < 0 || (i32)r->timeout < 0 ? -EINVAL : find_key(r, r->addr, &from);
  if (!error) error = find_key(r, r->addr2, &to);
  if (!error && r->command == FUTEX_CMP_REQUEUE) error = expect_value(r->addr, r->value3);
  if (error) return error;
  if (from == to) step_aside(REASON_SYSCALL, SYS_futex);
  i64 woken = wake_futex(from, FUTEX_BITSET_MATCH_ANY, r->value), moved = 0;
  for (; woken >= 0 && moved < (u32)r->timeout; moved++) {
    struct thread *t = first_on_futex(from, FUTEX_BITSET_MATCH_ANY);
    if (!t) break;
    if (t->wait.futex.state == QUEUED_FOR_LOCK) return -EINVAL;
    queue_on_futex(t, to, t->wait.futex.bits, QUEUED);
  }
  return woken + moved;
}

// What FUTEX_WAKE_OP packs into its last argument.
struct operation {
  i32 compared : 12, operand : 12;
  u32 comparison : 4, change : 3, operand_is_shift : 1;
};

static u32 changed(u32 word, struct operation o) {
  u32 operand = o.operand_is_shift ? 1U << (o.operand & 31) : (u32)o.operand;
  switch (o.change) {
  case FUTEX_OP_SET: return operand;
  case FUTEX_OP_ADD: return word + operand;
  case FUTEX_OP_OR: return word | operand;
  case FUTEX_OP_ANDN: return word & ~operand;
  case FUTEX_OP_XOR: return word ^ operand;
  }
  step_aside(REASON_SYSCALL, SYS_futex);
}

static bool holds(i32 word, struct operation o) {
  switch (o.comparison) {
  case FUTEX_OP_CMP_EQ: return word == o.compared;
  case FUTEX_OP_CMP_NE: return word != o.compared;
  case FUTEX_OP_CMP_LT: return word < o.compared;
  case FUTEX_OP_CMP_LE: return word <= o.compared;
  case FUTEX_OP_CMP_GT: return word > o.compared;
  case FUTEX_OP_CMP_GE: return word >= o.compared;
  }
  step_aside(REASON_SYSCALL, SYS_futex);
}

static i64 change_and_wake(const struct request *r) {
  u64 first, second;
  u32 old;
  struct operation o;
  copy(&o, &r->value3, sizeof o);
  i64 error = find_key(r, r->addr, &first);
  if (!error) error = find_key(r, r->addr2, &second);
  if (!error) error = copy_in(&old, r->addr2, sizeof old);
  if (!error) error = copy_out(r->addr2, &(u32){changed(old, o)}, sizeof old);
  if (error) return error;
  i64 woken = wake_futex(first, FUTEX_BITSET_MATCH_ANY, count_to_wake(r->value));
  if (woken < 0 || !holds(old, o)) return woken;
  i64 others = wake_futex(second, FUTEX_BITSET_MATCH_ANY, count_to_wake(r->timeout));
  return others < 0 ? others : woken + others;
}

static i64 use_lock(const struct request *r) {
  u64 key, deadline = FOR_EVER;
  bool waits = r->command == FUTEX_LOCK_PI || r->command == FUTEX_LOCK_PI2;
  u32 clock = r->command == FUTEX_LOCK_PI ? CLOCK_REALTIME : r->clock;
  i64 error = waits ? read_futex_deadline(r->timeout, clock, &deadline) : 0;
  if (!error) error = find_key(r, r->addr, &key);
  if (error) return error;
  if (waits) return lock_futex(r->addr, key, deadline);
  return r->command == FUTEX_TRYLOCK_PI ? try_futex(r->addr) : unlock_futex(r->addr, key);
}

i64 sys_futex(const struct call *c) {
  int state = current->wait.futex.state;
  if (state == QUEUED || state == WOKEN) return go_on_waiting(c->arg[3], 0);
  struct request r = {
      .addr = c->arg[0],
      .command = c->arg[1] & FUTEX_CMD_MASK,
      .value = c->arg[2],
      .timeout = c->arg[3],
      .addr2 = c->arg[4],
      .value3 = c->arg[5],
      .is_shared = !(c->arg[1] & FUTEX_PRIVATE_FLAG),
      .clock = c->arg[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC,
  };
  if (r.clock == CLOCK_REALTIME && r.command != FUTEX_WAIT_BITSET && r.command != FUTEX_LOCK_PI2)
    step_aside(REASON_SYSCALL, c->number);
  switch (r.command) {
  case FUTEX_WAIT: return wait(&r, FUTEX_BITSET_MATCH_ANY);
  case FUTEX_WAIT_BITSET: return wait(&r, r.value3);
  case FUTEX_WAKE: return wake(&r, FUTEX_BITSET_MATCH_ANY);
  case FUTEX_WAKE_BITSET: return wake(&r, r.value3);
  case FUTEX_REQUEUE:
  case FUTEX_CMP_REQUEUE: return requeue(&r);
  case FUTEX_WAKE_OP: return change_and_wake(&r);
  case FUTEX_LOCK_PI:
  case FUTEX_LOCK_PI2:
  case FUTEX_TRYLOCK_PI:
  case FUTEX_UNLOCK_PI: return use_lock(&r);
  }
  step_aside(REASON_SYSCALL, c->number);
}
