// What the kinds of open file have in common.
#include "events.h"

bool starting_up = true;
RESTORED u64 input_uses;

void *new_larger_file(u64 size, const struct file_ops *ops, u32 flags) {
  struct file *f = take_block(size);
  f->ops = ops;
  f->flags = flags;
  f->real = -1;
  return f;
}

struct file *new_file(const struct file_ops *ops, u32 flags, i64 real) {
  struct file *f = new_larger_file(sizeof *f, ops, flags);
  f->real = real;
  return f;
}

void free_file(struct file *f) { return_block(f, sizeof *f); }

u32 type_of(struct file *f) {
  struct stat s;
  return f->ops->stat(f, &s) ? 0 : s.st_mode & S_IFMT;
}

// F_SETFL, for a file whose flags only this kernel has.
i64 keep_flags(struct file *f, u32 flags) {
  enum { KEPT = O_APPEND | O_NONBLOCK, DEPEND_ON_FILE = O_DIRECT | O_ASYNC | O_NOATIME };
  if ((flags ^ f->flags) & DEPEND_ON_FILE) step_aside(REASON_SYSCALL, SYS_fcntl);
  f->flags = (f->flags & ~KEPT) | (flags & KEPT);
  return 0;
}

i64 always_ready(struct file *f, u16 events) {
  (void)f;
  return events & (POLLIN | POLLOUT | POLLRDNORM | POLLWRNORM);
}

i64 lend_nothing(struct file *f, enum effect effect, u64 number) {
  (void)f;
  (void)effect;
  step_aside(REASON_SYSCALL, number);
}

static u64 copy_parts(const struct transfer *t, u64 at, u8 *ours, u64 size, bool outward) {
  u64 done = 0;
  for (const struct iovec *part = t->parts; part < t->parts + t->count && done < size; part++) {
    u64 skipped = MIN(at, part->iov_len);
    at -= skipped;
    u64 theirs = (u64)part->iov_base + skipped, wanted = MIN(part->iov_len - skipped, size - done);
    u64 copied = outward ? copy_some_out(theirs, ours + done, wanted) : copy_some_in(ours + done, theirs, wanted);
    done += copied;
    if (copied < wanted) break;
  }
  return done;
}

u64 scatter(const struct transfer *t, u64 at, const void *from, u64 size) { return copy_parts(t, at, (u8 *)from, size, true); }

u64 gather(const struct transfer *t, u64 at, void *to, u64 size) {
  if (!t->is_ours) return copy_parts(t, at, to, size, false);
  copy(to, (const u8 *)t->parts->iov_base + at, size);
  return size;
}

// One byte tells for its whole page.
u64 readable_size(const struct transfer *t, u64 most) {
  u64 size = 0;
  for (const struct iovec *part = t->parts; part < t->parts + t->count && size < most; part++) {
    u64 start = (u64)part->iov_base, end = start + MIN(part->iov_len, most - size);
    for (u64 at = start; at < end && !t->is_ours; at = page_down(at) + PAGE_SIZE)
      if (copy_in(&(u8){0}, at, 1)) return size + at - start;
    size += end - start;
  }
  return size;
}
