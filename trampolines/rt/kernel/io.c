// Calls on open files. They check their arguments in the order that Linux does, and leave the rest to the file.
#include "network.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum direction { READ, WRITE };
#define TERMINAL_GET_2 0x802c542a // TCGETS2, which needs a header that clashes with those of the C library

// Inlined, because unbuffered messages make write by far the commonest call.
#define INLINE static inline __attribute__((always_inline))

INLINE struct file *file_for(u64 fd, enum direction direction) {
  struct file *f = file_of(fd);
  return f && (direction == READ ? is_readable(f) : is_writable(f)) ? f : NULL;
}

INLINE bool can_transfer(const struct file *f, enum direction direction) {
  return direction == READ ? f->ops->read : f->ops->write;
}

INLINE bool is_stream(u64 fd) {
  const struct file *f = usable_file_of(fd);
  return f && (!f->ops->seek || f->ops->notifies);
}

INLINE i64 transfer(struct file *f, enum direction direction, struct transfer *t, i64 *offset) {
  if (t->size > MAX_TRANSFER || (offset && *offset > INT64_MAX - MAX_TRANSFER)) step_aside(REASON_LIMIT, t->call->number);
  t->offset = offset ? offset : &f->offset;
  return direction == READ ? f->ops->read(f, t) : f->ops->write(f, t);
}

// offset is NULL for the file's own.
INLINE i64 transfer_buffer(const struct call *c, enum direction direction, i64 *offset) {
  if (offset && *offset < 0) return -EINVAL;
  if (offset && is_stream(c->arg[0])) return -ESPIPE;
  struct file *f = file_for(c->arg[0], direction);
  if (!f) return -EBADF;
  if (!can_transfer(f, direction)) return -EINVAL;
  if (!is_user_range(c->arg[1], c->arg[2])) return -EFAULT;
  struct iovec part = {(void *)c->arg[1], c->arg[2]};
  return transfer(f, direction, &(struct transfer){.call = c, .parts = &part, .count = 1, .size = part.iov_len}, offset);
}

static i64 transfer_vector(const struct call *c, enum direction direction, i64 *offset) {
  if (offset && *offset < 0) return -EINVAL;
  if (offset && is_stream(c->arg[0])) return -ESPIPE;
  struct file *f = file_for(c->arg[0], direction);
  if (!f) return -EBADF;
  if (!can_transfer(f, direction)) return -EINVAL;
  struct iovec parts[MAX_PARTS];
  struct transfer t = {.call = c, .parts = parts, .count = c->arg[2]};
  if (t.count > MAX_PARTS) return -EINVAL;
  if (t.count && !is_user_range(c->arg[1], t.count * sizeof *parts)) return -EFAULT;
  u64 copied = copy_some_in(parts, c->arg[1], t.count * sizeof *parts) / sizeof *parts;
  for (u32 i = 0; i < copied; i++)
    if ((i64)parts[i].iov_len < 0) return -EINVAL;
  if (copied < t.count) return -EFAULT;
  for (u32 i = 0; i < t.count; i++) {
    if (parts[i].iov_len > MAX_TRANSFER) step_aside(REASON_LIMIT, c->number);
    if (!is_user_range((u64)parts[i].iov_base, parts[i].iov_len)) return -EFAULT;
    t.size += parts[i].iov_len;
  }
  bool asks_file = t.size || (direction == READ && !is_stream(c->arg[0]));
  return asks_file ? transfer(f, direction, &t, offset) : 0;
}

i64 sys_read(const struct call *c) { return transfer_buffer(c, READ, NULL); }
i64 sys_write(const struct call *c) { return transfer_buffer(c, WRITE, NULL); }
i64 sys_pread64(const struct call *c) { return transfer_buffer(c, READ, &(i64){c->arg[3]}); }
i64 sys_pwrite64(const struct call *c) { return transfer_buffer(c, WRITE, &(i64){c->arg[3]}); }
i64 sys_readv(const struct call *c) { return transfer_vector(c, READ, NULL); }
i64 sys_writev(const struct call *c) { return transfer_vector(c, WRITE, NULL); }
i64 sys_preadv(const struct call *c) { return transfer_vector(c, READ, &(i64){c->arg[3]}); }
i64 sys_pwritev(const struct call *c) { return transfer_vector(c, WRITE, &(i64){c->arg[3]}); }

i64 sys_lseek(const struct call *c) {
  struct file *f = usable_file_of(c->arg[0]);
  if (!f) return -EBADF;
  if (!f->ops->seek) return (u32)c->arg[2] > SEEK_HOLE ? -EINVAL : -ESPIPE;
  return f->ops->seek(f, c->arg[1], c->arg[2]);
}

bool ioctl_only_looks(const struct call *c) { return (u32)c->arg[1] != FIONREAD; }

static i64 set_blocking(struct file *f, u64 addr) {
  int on;
  if (copy_in(&on, addr, sizeof on)) return -EFAULT;
  return f->ops->set_flags(f, on ? f->flags | O_NONBLOCK : f->flags & ~O_NONBLOCK);
}

i64 sys_ioctl(const struct call *c) {
  struct file *f = usable_file_of(c->arg[0]);
  if (!f) return -EBADF;
  switch ((u32)c->arg[1]) {
  case FIOCLEX:
  case FIONCLEX: install(c->arg[0], f, (u32)c->arg[1] == FIOCLEX); return 0;
  case FIONBIO: return set_blocking(f, c->arg[2]);
  case FIONREAD:
  case TCGETS:
  case TERMINAL_GET_2:
  case TIOCGWINSZ:
  case TIOCGPGRP: return f->ops->ioctl(f, c); // these only ask
  }
  if ((u32)c->arg[1] == FIOASYNC && leads_to_worker(f)) return 0;
  if (f->ops == &network_ops && (is_interface_request(c->arg[1]) || (u32)c->arg[1] == TIOCOUTQ)) return f->ops->ioctl(f, c);
  step_aside(REASON_SYSCALL, c->number);
}
