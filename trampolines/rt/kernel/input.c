// The input file as a run sees it. Its bytes come from shared memory; the file on disk only lends its name.
#include "file.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum { BLOCK_SIZE = 512 };                // the unit of st_blocks
static const i64 max_offset = 1L << 40; // how much further one can seek depends on the file system

static struct stat first_stat;
static struct statx first_statx;
static i64 held = -1;

void find_input(void) {
  sys(stat, setup.input_path, &first_stat);
  sys(statx, AT_FDCWD, setup.input_path, 0, STATX_BASIC_STATS | STATX_BTIME, &first_statx);
}

// The rarer calls are made on this descriptor.
void hold_input(void) { held = sys(open, setup.input_path, O_RDONLY); }

// Between batches, the fork server may have made the file anew.
bool is_input_inode(u64 device, u64 inode) {
  static struct stat current;
  static u32 checked_batch;
  if (checked_batch != batch_number + 1 && failed(sys(stat, setup.input_path, &current))) return false;
  checked_batch = batch_number + 1;
  return current.st_dev == device && current.st_ino == inode;
}

struct file *open_input(u32 flags) { return new_file(&input_ops, flags, -1); }

void stat_input(struct stat *s) {
  copy(s, &first_stat, sizeof *s);
  s->st_size = input.size;
  s->st_blocks = page_up(input.size) / BLOCK_SIZE;
}

void statx_input(struct statx *s) {
  copy(s, &first_statx, sizeof *s);
  s->stx_size = input.size;
  s->stx_blocks = page_up(input.size) / BLOCK_SIZE;
}

static i64 input_read(struct file *f, const struct transfer *t) {
  (void)f;
  i64 total = 0;
  for (const struct iovec *part = t->parts; part < t->parts + t->count && *t->offset < input.size; part++) {
    u64 wanted = MIN(part->iov_len, (u64)(input.size - *t->offset));
    u64 copied = copy_some_out((u64)part->iov_base, input.bytes + *t->offset, wanted);
    *t->offset += copied;
    total += copied;
    input_uses++;
    if (copied < wanted) return total ? total : -EFAULT;
  }
  return total;
}

// Some programs open their input for writing and never write.
static i64 input_write(struct file *f, const struct transfer *t) {
  (void)f;
  step_aside(REASON_INPUT, t->call->number);
}

static i64 input_seek(struct file *f, i64 offset, u32 whence) {
  if (offset > max_offset) step_aside(REASON_INPUT, SYS_lseek);
  if ((whence == SEEK_DATA || whence == SEEK_HOLE) && (u64)offset >= input.size) return -ENXIO;
  if (whence == SEEK_CUR) offset += f->offset;
  if (whence == SEEK_END) offset += input.size;
  if (whence == SEEK_HOLE) offset = input.size;
  if (offset < 0 || whence > SEEK_HOLE) return -EINVAL;
  if (offset > max_offset) step_aside(REASON_INPUT, SYS_lseek);
  f->offset = offset;
  return offset;
}

static i64 input_stat(struct file *f, struct stat *s) {
  (void)f;
  stat_input(s);
  return 0;
}

static i64 input_ioctl(struct file *f, const struct call *c) {
  if ((u32)c->arg[1] != FIONREAD) return -ENOTTY;
  int left = input.size - f->offset;
  return copy_out(c->arg[2], &left, sizeof left);
}

static i64 input_map(struct file *f, struct mapping *m) {
  bool shared = (m->flags & MAP_TYPE) != MAP_PRIVATE;
  if (!is_readable(f) || (shared && is_writable(f))) step_aside(REASON_INPUT, SYS_mmap);
  input_uses++;
  m->contents = input.bytes;
  m->contents_size = input.size;
  return memory->map(m);
}

static i64 input_lend(struct file *f, enum effect effect, u64 number) {
  (void)f;
  if (effect != LOOKS || failed(held)) step_aside(REASON_INPUT, number);
  return held;
}

const struct file_ops input_ops = {
    .is_input = true,
    .read = input_read,
    .write = input_write,
    .seek = input_seek,
    .stat = input_stat,
    .ioctl = input_ioctl,
    .set_flags = keep_flags,
    .map = input_map,
    .ready = always_ready,
    .lend = input_lend,
};
