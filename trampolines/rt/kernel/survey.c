// Fills the table of descriptors with those that the process has, and says at the snapshot which real files are open.
#include "events.h"
#include "paths.h"

// Two descriptors of one open file share its flags, so a change through one shows through the other.
static bool is_same_open_file(i64 a, i64 b) {
  i64 flags = sys(fcntl, a, F_GETFL);
  if (flags != sys(fcntl, b, F_GETFL) || failed(sys(fcntl, a, F_SETFL, flags ^ O_NONBLOCK))) return false;
  bool changed = flags != sys(fcntl, b, F_GETFL);
  sys(fcntl, a, F_SETFL, flags);
  return changed;
}

static struct file *find_twin(u32 fd, const struct stat *s) {
  for (u32 other = 0; other < fd; other++) {
    struct stat o;
    if (!file_of(other) || failed(sys(fstat, other, &o)) || o.st_dev != s->st_dev || o.st_ino != s->st_ino) continue;
    if (is_same_open_file(other, fd)) return file_of(other);
  }
  return NULL;
}

static struct file *describe(u32 fd, const struct stat *s) {
  u32 flags = sys(fcntl, fd, F_GETFL);
  struct node *null = node_at("/dev/null");
  if (null && device_ops(s) == &sink_ops && !(flags & O_PATH)) return new_node_file(&sink_ops, null, flags);
  struct node *stream = stream_for(s);
  if (stream) return new_node_file(&regular_ops, stream, flags);
  if (!is_same_inode(&input_node->stat, s)) return new_file(&real_ops, flags, fd);
  if (fd != 0 || !setup.uses_stdin) step_aside(REASON_INPUT, 0); // a constructor may have read it already
  return setup.piped_stdin ? new_file(&piped_input_ops, O_RDONLY, -1) : new_node_file(&regular_ops, input_node, flags);
}

static void adopt(i64 listing, const char *name, void *context) {
  (void)context;
  u64 fd;
  read_decimal(name, &fd);
  struct stat s;
  if ((i64)fd == listing || failed(sys(fstat, fd, &s))) return;
  install(fd, find_twin(fd, &s) ?: describe(fd, &s), sys(fcntl, fd, F_GETFD) & FD_CLOEXEC);
}

void adopt_descriptors(void) {
  adopt_descriptor_limit();
  i64 listing = sys(open, "/proc/self/fd", O_RDONLY | O_DIRECTORY);
  if (failed(listing)) step_aside(REASON_NO_PROC, 0);
  each_entry(listing, adopt, NULL);
  sys(close, listing);
}

static void inherit(struct file *f) {
  struct stat s = {0};
  sys(fstat, f->real, &s);
  f->offset = S_ISCHR(s.st_mode) ? 0 : sys(lseek, f->real, 0, SEEK_CUR);
  if (S_ISDIR(s.st_mode)) f->offset = -1; // some file systems keep a cursor that lseek does not put back
  f->inherited = true;
}

void inherit_files(void) {
  inherit_blocks();
  inherit_shared_files();
  for (u32 fd = 0; fd < descriptor_room(); fd++) {
    struct file *f = file_of(fd);
    if (f && f->ops == &real_ops) inherit(f);
  }
}
