// Calls that copy from one open file to another.
#include "network.h"
#include "paths.h"

struct end {
  struct file *file;
  i64 offset;
  u64 given; // where the program keeps the offset, or 0 for the file's own
};

static i64 read_offset(struct end *e) {
  if (e->given) return copy_in(&e->offset, e->given, sizeof e->offset);
  if (e->file) e->offset = e->file->offset;
  return 0;
}

// There the limits of the file system begin to matter.
static bool is_far(const struct end *e) { return (u64)e->offset > INT32_MAX; }

static i64 write_offset(const struct end *e) {
  if (e->given) return copy_out(e->given, &e->offset, sizeof e->offset);
  e->file->offset = e->offset;
  return 0;
}

static i64 copy_bytes(const struct call *c, struct end *from, struct end *to, u64 size) {
  struct node *source = from->file->node;
  u64 done = 0, left = (u64)from->offset < file_size(source) ? file_size(source) - from->offset : 0;
  size = MIN(MIN(size, left), MAX_TRANSFER);
  if (to->file->ops == &regular_ops && to->offset + size > file_size_limit()) step_aside(REASON_LIMIT, c->number);
  while (done < size) {
    struct iovec part = {.iov_len = size - done};
    part.iov_base = (void *)view_bytes(source, from->offset, &part.iov_len);
    struct transfer t = {.call = c, .parts = &part, .count = 1, .size = part.iov_len, .offset = &to->offset, .is_ours = true};
    i64 written = to->file->ops->write(to->file, &t);
    if (failed(written)) return done ? (i64)done : written;
    done += written;
    from->offset += written;
  }
  if (done && source->part) input_uses++;
  return done;
}

i64 sys_sendfile(const struct call *c) {
  struct end to = {usable_file_of(c->arg[0]), 0, 0}, from = {usable_file_of(c->arg[1]), 0, c->arg[2]};
  if (read_offset(&from)) return -EFAULT;
  if (!from.file || !is_readable(from.file)) return -EBADF;
  if (from.file->ops != &regular_ops || (i64)c->arg[3] < 0 || is_far(&from)) step_aside(REASON_SYSCALL, c->number);
  if (!to.file || !is_writable(to.file)) return -EBADF;
  bool takes_all = to.file->ops == &regular_ops || to.file->ops == &sink_ops || to.file->ops == &network_ops;
  if (!takes_all || to.file->node == from.file->node) step_aside(REASON_SYSCALL, c->number);
  if (to.file->flags & O_APPEND) return -EINVAL;
  read_offset(&to);
  i64 result = copy_bytes(c, &from, &to, c->arg[3]);
  write_offset(&to);
  return write_offset(&from) ?: result;
}

static i64 check_copying(const struct call *c, struct file *from, struct file *to) {
  if (from->ops == &real_ops || to->ops == &real_ops) step_aside(REASON_SYSCALL, c->number);
  if (c->arg[5]) return -EINVAL;
  if (from->ops == &folder_ops || to->ops == &folder_ops) return -EISDIR;
  if (from->ops != &regular_ops || to->ops != &regular_ops) return -EINVAL;
  if (!is_readable(from) || !is_writable(to) || to->flags & O_APPEND) return -EBADF;
  return from->node->stat.st_dev == to->node->stat.st_dev ? 0 : -EXDEV;
}

i64 sys_copy_file_range(const struct call *c) {
  struct end from = {usable_file_of(c->arg[0]), 0, c->arg[1]}, to = {usable_file_of(c->arg[2]), 0, c->arg[3]};
  if (!from.file || !to.file) return -EBADF;
  i64 error = read_offset(&from) ?: read_offset(&to) ?: check_copying(c, from.file, to.file);
  if (error) return error;
  bool may_wrap = is_far(&from) || is_far(&to) || (u64)MAX(from.offset, to.offset) + c->arg[4] < c->arg[4];
  bool is_one_file = from.file->node == to.file->node;
  if (may_wrap || is_one_file || (u64)to.offset >= file_size_limit()) step_aside(REASON_SYSCALL, c->number);
  i64 result = copy_bytes(c, &from, &to, c->arg[4]);
  if (result <= 0) return result;
  return write_offset(&from) ?: write_offset(&to) ?: result;
}
