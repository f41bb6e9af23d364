// What the kinds of open file have in common.
#include "file.h"

#include <poll.h>

struct file *new_file(const struct file_ops *ops, u32 flags, i64 real) {
  struct file *f = allocate(sizeof *f);
  f->ops = ops;
  f->flags = flags;
  f->real = real;
  return f;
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
