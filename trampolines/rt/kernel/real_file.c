// Files of the real kernel. One that the run opened is closed after it. One that it inherited may only be read.
#include "file.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

static void undo_seek(u64 real, u64 offset) { sys(lseek, real, offset, SEEK_SET); }
static void undo_flags(u64 real, u64 flags) { sys(fcntl, real, F_SETFL, flags); }

// Makes the call, which returns a real descriptor, and gives the program that file.
i64 open_real_file(const struct call *c, bool close_on_exec) {
  i64 fd = free_descriptor(0);
  if (failed(fd)) step_aside(REASON_LIMIT, c->number); // the call might have failed for another reason first
  struct file *f = new_file(&real_ops, 0, -1);
  f->closing = on_undo(close_real, -1, 0);
  f->real = pass(c);
  f->closing->a = f->real;
  if (f->real == -EMFILE) step_aside(REASON_LIMIT, c->number); // the runtime holds more than the program knows of
  if (failed(f->real)) {
    f->closing->action = NULL;
    return f->real;
  }
  f->flags = sys(fcntl, f->real, F_GETFL);
  install(fd, f, close_on_exec);
  return fd;
}

static void real_close(struct file *f) {
  if (f->inherited) return;
  sys(close, f->real);
  if (f->closing) f->closing->action = NULL;
}

// The offset of an inherited file is where it stood before the run, or negative if it cannot be put back.
static i64 real_lend(struct file *f, enum effect effect, u64 number) {
  if (!f->inherited) return f->real;
  if (effect == CHANGES) step_aside(REASON_FILES, number);
  if (effect == MOVES && !f->moved) {
    if (f->offset < 0) step_aside(REASON_STREAM, number);
    on_undo(undo_seek, f->real, f->offset);
    f->moved = true;
  }
  return f->real;
}

static i64 real_transfer(struct file *f, const struct transfer *t, enum effect effect, u8 access) {
  i64 real = real_lend(f, effect, t->call->number);
  for (u32 i = 0; i < t->count; i++) memory->expose((u64)t->parts[i].iov_base, t->parts[i].iov_len, access);
  return pass_with_descriptor(t->call, real);
}

static i64 real_read(struct file *f, const struct transfer *t) { return real_transfer(f, t, MOVES, PROT_WRITE); }
static i64 real_write(struct file *f, const struct transfer *t) { return real_transfer(f, t, CHANGES, PROT_READ); }

static i64 real_seek(struct file *f, i64 offset, u32 whence) {
  return sys(lseek, real_lend(f, MOVES, SYS_lseek), offset, whence);
}

static i64 real_stat(struct file *f, struct stat *s) { return sys(fstat, f->real, s); }

static i64 real_ioctl(struct file *f, const struct call *c) {
  enum { LARGEST_ANSWER = 64 }; // of the requests that sys_ioctl lets through
  memory->expose(c->arg[2], LARGEST_ANSWER, PROT_WRITE);
  return pass_with_descriptor(c, f->real);
}

static i64 real_set_flags(struct file *f, u32 flags) {
  if (flags & O_ASYNC) step_aside(REASON_SYSCALL, SYS_fcntl);
  if (f->inherited) on_undo(undo_flags, f->real, f->flags);
  i64 result = sys(fcntl, f->real, F_SETFL, flags);
  f->flags = sys(fcntl, f->real, F_GETFL);
  return result;
}

static i64 real_map(struct file *f, struct mapping *m) {
  if (f->inherited && is_writable(f) && m->flags & MAP_SHARED) step_aside(REASON_FILES, SYS_mmap);
  m->real = f->real;
  return memory->map(m);
}

// Only what is ready at once can be answered: waiting for another process takes real time.
static i64 real_ready(struct file *f, u16 events) {
  struct pollfd polled = {.fd = f->real, .events = events};
  if (sys(poll, &polled, 1, 0) != 1) step_aside(REASON_STREAM, SYS_poll);
  return polled.revents;
}

const struct file_ops real_ops = {
    .read = real_read,
    .write = real_write,
    .seek = real_seek,
    .stat = real_stat,
    .ioctl = real_ioctl,
    .set_flags = real_set_flags,
    .map = real_map,
    .ready = real_ready,
    .lend = real_lend,
    .close = real_close,
};
