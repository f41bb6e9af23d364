// An open regular file whose bytes this kernel has: the input, a real file, or one that the program has made.
#include "node.h"
#include "process.h"
#include "wait.h"

#include <sys/ioctl.h>
#include <sys/resource.h>

// Only the sandbox's limit keeps a file's table of blocks small.
enum { LARGEST_FILE = 1 << 30 };

u64 file_size_limit(void) { return soft_limit(RLIMIT_FSIZE); }

i64 check_size(u64 size) {
  if (size > file_size_limit()) {
    raise_signal(SIGXFSZ);
    return -EFBIG;
  }
  if (size > LARGEST_FILE) step_aside(REASON_LIMIT, 0);
  return 0;
}

static bool overflows(const struct transfer *t) { return (i64)(*t->offset + t->size) < 0; }

static i64 regular_read(struct file *f, const struct transfer *t) {
  if (overflows(t)) return -EINVAL;
  u64 size = file_size(f->node), offset = *t->offset, done = 0;
  u64 wanted = offset < size ? MIN(t->size, size - offset) : 0;
  while (done < wanted) {
    u64 part = wanted - done;
    const u8 *bytes = view_bytes(f->node, offset + done, &part);
    u64 copied = scatter(t, done, bytes, part);
    done += copied;
    if (copied < part) break;
  }
  if (wanted && !done) return -EFAULT;
  if (done && f->node->part) input_uses++;
  *t->offset += done;
  return done;
}

static i64 regular_write(struct file *f, const struct transfer *t) {
  if (overflows(t)) return -EINVAL;
  if (!t->size) return 0;
  u64 offset = f->flags & O_APPEND ? file_size(f->node) : (u64)*t->offset;
  i64 error = check_size(offset + 1);
  if (error) return error;
  u64 size = readable_size(t, file_size_limit() - offset);
  if (!size) return -EFAULT;
  if (offset + size > LARGEST_FILE) step_aside(REASON_LIMIT, 0);
  i64 stored = store_bytes(f->node, offset, t, size);
  if (failed(stored)) return stored;
  mark_modified(f->node);
  *t->offset = offset + stored;
  return stored;
}

static i64 seek_to(struct file *f, u64 target) {
  enum { SURELY_FITS = INT32_MAX }; // on any file system
  if (target > INT64_MAX || (target > SURELY_FITS && (i64)target > largest_offset(f->node))) return -EINVAL;
  f->offset = target;
  return target;
}

static i64 regular_seek(struct file *f, i64 offset, u32 whence) {
  switch (whence) {
  case SEEK_SET: return seek_to(f, offset);
  case SEEK_CUR: return seek_to(f, f->offset + (u64)offset);
  case SEEK_END: return seek_to(f, file_size(f->node) + offset);
  case SEEK_DATA:
  case SEEK_HOLE: {
    i64 found = (u64)offset < file_size(f->node) ? seek_data(f->node, offset, whence == SEEK_HOLE) : -ENXIO;
    return failed(found) ? found : seek_to(f, found);
  }
  }
  return -EINVAL;
}

static i64 regular_ioctl(struct file *f, const struct call *c) {
  if ((u32)c->arg[1] != FIONREAD) return -ENOTTY;
  int left = file_size(f->node) - f->offset;
  return copy_out(c->arg[2], &left, sizeof left);
}

static i64 regular_map(struct file *f, struct mapping *m) {
  if (f->node->part) input_uses++;
  return map_contents(f->node, f->flags, m);
}

const struct file_ops regular_ops = {
    NODE_OPS,
    .read = regular_read,
    .write = regular_write,
    .seek = regular_seek,
    .ioctl = regular_ioctl,
    .map = regular_map,
    .ready = always_ready,
};
