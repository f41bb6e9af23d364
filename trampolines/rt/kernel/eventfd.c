// eventfd: a counter that can be waited for.
#include "events.h"

#include <sys/eventfd.h>

static const u64 max_count = UINT64_MAX - 1;

struct counter {
  struct file file;
  u64 count;
  bool is_semaphore;
};

static i64 counter_read(struct file *f, const struct transfer *t) {
  struct counter *counter = (struct counter *)f;
  i64 error = check_record_transfer(t, sizeof(u64));
  if (error) return error;
  if (!counter->count) return would_block(f);
  u64 taken = counter->is_semaphore ? 1 : counter->count;
  counter->count -= taken;
  notify(f, POLLOUT);
  return scatter(t, 0, &taken, sizeof taken) == sizeof taken ? (i64)sizeof taken : -EFAULT;
}

static i64 counter_write(struct file *f, const struct transfer *t) {
  struct counter *counter = (struct counter *)f;
  u64 added;
  i64 error = check_record_transfer(t, sizeof added);
  if (error) return error;
  if (t->size > sizeof added) step_aside(REASON_SYSCALL, t->call->number); // only newer versions of Linux refuse it
  if (gather(t, 0, &added, sizeof added) < sizeof added) return -EFAULT;
  if (added > max_count) return -EINVAL;
  if (added > max_count - counter->count) return would_block(f);
  counter->count += added;
  notify(f, POLLIN);
  return sizeof added;
}

static i64 counter_ready(struct file *f, u16 events) {
  u64 count = ((struct counter *)f)->count;
  return events & ((count ? POLLIN : 0) | (count < max_count ? POLLOUT : 0));
}

static void counter_close(struct file *f) { return_block(f, sizeof(struct counter)); }

static const struct file_ops counter_ops = {
    ANONYMOUS_OPS,
    .read = counter_read,
    .write = counter_write,
    .ioctl = refuse_ioctl,
    .ready = counter_ready,
    .close = counter_close,
};

static i64 create_counter(u32 count, u32 flags) {
  if (flags & ~(CREATION_FLAGS | EFD_SEMAPHORE)) return -EINVAL;
  i64 fd = open_anonymous(&counter_ops, sizeof(struct counter), flags);
  if (failed(fd)) return fd;
  struct counter *counter = (struct counter *)file_of(fd);
  counter->count = count;
  counter->is_semaphore = flags & EFD_SEMAPHORE;
  return fd;
}

i64 sys_eventfd(const struct call *c) { return create_counter(c->arg[0], 0); }
i64 sys_eventfd2(const struct call *c) { return create_counter(c->arg[0], c->arg[1]); }
