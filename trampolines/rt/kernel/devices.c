// The devices that everyday programs use: /dev/null, where their output goes, /dev/zero, /dev/full and /dev/urandom.
#include "events.h"
#include "node.h"

enum { MEMORY_DEVICES = 1, NULL_DEVICE = 3, ZERO_DEVICE = 5, FULL_DEVICE = 7, RANDOM_DEVICE = 8, URANDOM_DEVICE = 9 };

static RESTORED u64 random_state;

static i64 read_nothing(struct file *f, const struct transfer *t) {
  (void)f;
  (void)t;
  return 0;
}

static i64 read_made_up(const struct transfer *t, bool is_random) {
  u64 words[32];
  for (u64 done = 0; done < t->size;) {
    u64 size = MIN(t->size - done, sizeof words);
    for (u64 i = 0; i * sizeof *words < size; i++) words[i] = is_random ? mix(mix(--random_state)) : 0;
    u64 copied = scatter(t, done, words, size);
    done += copied;
    if (copied < size) return done ? (i64)done : -EFAULT;
  }
  return t->size;
}

static i64 read_zeros(struct file *f, const struct transfer *t) {
  (void)f;
  return read_made_up(t, false);
}

// Every run draws the same numbers, so that hash seeds do not pass for new coverage.
static i64 read_random(struct file *f, const struct transfer *t) {
  (void)f;
  return read_made_up(t, true);
}

// Linux does not look at the bytes either.
static i64 write_nowhere(struct file *f, const struct transfer *t) {
  (void)f;
  return t->size;
}

static i64 write_full(struct file *f, const struct transfer *t) {
  (void)f;
  (void)t;
  return -ENOSPC;
}

static i64 random_ioctl(struct file *f, const struct call *c) {
  (void)f;
  (void)c;
  return -EINVAL;
}

static i64 random_ready(struct file *f, u16 events) {
  bool always_writable = (u8)f->node->stat.st_rdev == URANDOM_DEVICE;
  return always_writable ? always_ready(f, events) : events & READABLE;
}

static i64 zero_map(struct file *f, struct mapping *m) {
  if (!is_readable(f) || (m->flags & MAP_TYPE) != MAP_PRIVATE) step_aside(REASON_SYSCALL, SYS_mmap);
  m->real = borrow_real(f->node->disk);
  if (failed(m->real)) step_aside(REASON_FILES, SYS_mmap);
  return memory->map(m);
}

#define DEVICE_OPS NODE_OPS, .seek = seek_nowhere, .ioctl = refuse_ioctl, .ready = always_ready

const struct file_ops sink_ops = {DEVICE_OPS, .read = read_nothing, .write = write_nowhere};
static const struct file_ops zero_ops = {DEVICE_OPS, .read = read_zeros, .write = write_nowhere, .map = zero_map};
static const struct file_ops full_ops = {DEVICE_OPS, .read = read_zeros, .write = write_full};
// It is never opened for writing.
static const struct file_ops random_ops = {
    NODE_OPS, .read = read_random, .seek = seek_nowhere, .ioctl = random_ioctl, .ready = random_ready,
};

const struct file_ops *device_ops(const struct stat *s) {
  enum { MAJOR_SHIFT = 8 };
  if (!S_ISCHR(s->st_mode) || s->st_rdev >> MAJOR_SHIFT != MEMORY_DEVICES) return NULL;
  switch ((u8)s->st_rdev) {
  case NULL_DEVICE: return &sink_ops;
  case ZERO_DEVICE: return &zero_ops;
  case FULL_DEVICE: return &full_ops;
  case RANDOM_DEVICE:
  case URANDOM_DEVICE: return &random_ops;
  }
  return NULL;
}
