// /dev/null, where the program's output goes.
#include "file.h"

#include <unistd.h>

static struct stat null_stat;

void find_sink(void) { sys(stat, "/dev/null", &null_stat); }

bool is_sink(const struct stat *s) { return S_ISCHR(s->st_mode) && s->st_rdev == null_stat.st_rdev; }

static i64 sink_read(struct file *f, const struct transfer *t) {
  (void)f;
  (void)t;
  return 0;
}

// Linux does not look at the bytes either.
static i64 sink_write(struct file *f, const struct transfer *t) {
  (void)f;
  return t->size;
}

static i64 sink_seek(struct file *f, i64 offset, u32 whence) {
  (void)f;
  (void)offset;
  return whence > SEEK_HOLE ? -EINVAL : 0;
}

static i64 sink_stat(struct file *f, struct stat *s) {
  (void)f;
  copy(s, &null_stat, sizeof *s);
  return 0;
}

static i64 sink_ioctl(struct file *f, const struct call *c) {
  (void)f;
  (void)c;
  return -ENOTTY;
}

static i64 sink_map(struct file *f, struct mapping *m) {
  m->real = f->real;
  return memory->map(m);
}

static i64 sink_lend(struct file *f, enum effect effect, u64 number) {
  (void)effect;
  (void)number;
  return f->real;
}

const struct file_ops sink_ops = {
    .read = sink_read,
    .write = sink_write,
    .seek = sink_seek,
    .stat = sink_stat,
    .ioctl = sink_ioctl,
    .set_flags = keep_flags,
    .map = sink_map,
    .ready = always_ready,
    .lend = sink_lend,
};
