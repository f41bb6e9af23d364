// Files that have no inode of their own, and are read in records.
#include "events.h"

#include <unistd.h>

i64 open_anonymous(const struct file_ops *ops, u64 size, u32 flags) {
  i64 fd = free_descriptor(0);
  if (failed(fd)) return fd;
  install(fd, new_larger_file(size, ops, O_RDWR | (flags & O_NONBLOCK)), flags & O_CLOEXEC);
  return fd;
}

i64 stat_anonymous(struct file *f, struct stat *s) {
  (void)f;
  stat_like(ANONYMOUS_MODEL, 0, s);
  return 0;
}

i64 seek_nowhere(struct file *f, i64 offset, u32 whence) {
  (void)f;
  (void)offset;
  return whence > SEEK_HOLE ? -EINVAL : 0;
}

i64 refuse_ioctl(struct file *f, const struct call *c) {
  (void)f;
  (void)c;
  return -ENOTTY;
}

i64 lend_anonymous(struct file *f, enum effect effect, u64 number) {
  (void)f;
  return lend_model(ANONYMOUS_MODEL, effect, number);
}

// What a list of buffers does to such a file has changed from one version of Linux to the next.
i64 check_record_transfer(const struct transfer *t, u64 least) {
  if (t->count != 1) step_aside(REASON_SYSCALL, t->call->number);
  return t->size < least ? -EINVAL : 0;
}
