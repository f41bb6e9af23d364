// Calls on the size of a file and on its room on the disk.
#include "paths.h"

static i64 set_size(struct node *n, u64 size) {
  i64 error = size > file_size(n) ? check_size(size) : 0;
  if (error) return error;
  resize_file(n, size);
  mark_modified(n);
  return 0;
}

i64 sys_truncate(const struct call *c) {
  if (landlock_version() < LANDLOCK_TRUNCATE) return -EACCES; // the sandbox's filter refuses the call
  if ((i64)c->arg[1] < 0) return -EINVAL;
  struct path p;
  i64 error = find_file(&p, AT_FDCWD, c->arg[0], FOLLOW);
  if (error) return error;
  if (!p.node || is_live(p.node)) step_aside(REASON_PROC, c->number);
  if (!is_regular(p.node)) return is_folder(p.node) ? -EISDIR : -EINVAL;
  return write_refusal(p.node) ?: set_size(p.node, c->arg[1]);
}

i64 sys_ftruncate(const struct call *c) {
  if ((i64)c->arg[1] < 0) return -EINVAL;
  const struct file *f = usable_file_of(c->arg[0]);
  if (!f) return -EBADF;
  if (!is_writable(f)) return -EINVAL;
  if (f->ops == &real_ops) return forward(c);
  return f->ops == &regular_ops ? set_size(f->node, c->arg[1]) : -EINVAL;
}

static i64 allocate_range(const struct call *c, struct node *n, u32 mode, u64 start, u64 end) {
  if (end > (u64)INT32_MAX && end > (u64)largest_offset(n)) return -EFBIG;
  if (end > file_size_limit() && (mode || end <= file_size(n))) step_aside(REASON_LIMIT, c->number);
  i64 error = check_size(end);
  if (error) return error;
  if (mode & FALLOC_FL_PUNCH_HOLE) punch_hole(n, start, end);
  else error = reserve_range(n, start, end);
  if (!error && !mode && end > file_size(n)) resize_file(n, end);
  mark_modified(n);
  return error;
}

i64 sys_fallocate(const struct call *c) {
  struct file *f = usable_file_of(c->arg[0]);
  u32 mode = c->arg[1];
  i64 offset = c->arg[2], size = c->arg[3];
  if (!f) return -EBADF;
  if (offset < 0 || size <= 0) return -EINVAL;
  if (mode && (mode & ~FALLOC_FL_PUNCH_HOLE) != FALLOC_FL_KEEP_SIZE) step_aside(REASON_SYSCALL, c->number);
  if (!is_writable(f)) return -EBADF;
  if (f->ops == &real_ops) return forward(c);
  if (f->ops == &regular_ops) return allocate_range(c, f->node, mode, offset, (u64)offset + size);
  return type_of(f) == S_IFIFO ? -ESPIPE : -ENODEV;
}

// Whether a file has reached the disk cannot be seen from inside the run.
i64 sys_fsync(const struct call *c) {
  const struct file *f = usable_file_of(c->arg[0]);
  if (!f) return -EBADF;
  if (f->ops == &real_ops) return forward(c);
  return f->ops == &regular_ops || f->ops == &folder_ops ? 0 : -EINVAL;
}

i64 sys_fadvise64(const struct call *c) {
  struct file *f = usable_file_of(c->arg[0]);
  if (!f) return -EBADF;
  if (f->ops != &regular_ops && type_of(f) == S_IFIFO) return -ESPIPE;
  if ((i64)c->arg[1] < 0) step_aside(REASON_SYSCALL, c->number); // versions of Linux differ
  return (i64)c->arg[2] < 0 || (u32)c->arg[3] > POSIX_FADV_NOREUSE ? -EINVAL : 0;
}

i64 sys_sync(const struct call *c) { return c->number == SYS_sync || usable_file_of(c->arg[0]) ? 0 : -EBADF; }
