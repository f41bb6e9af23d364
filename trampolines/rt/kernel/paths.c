// Calls that open a file, or ask about one.
#include "arena.h"
#include "file.h"

static i64 home; // the folder in which runs start

void remember_folder(void) { home = sys(open, ".", O_PATH); }

static void undo_chdir(u64 folder, u64 unused) {
  (void)unused;
  sys(fchdir, folder);
}

i64 sys_chdir(const struct call *c) {
  if (!will_undo(undo_chdir)) on_undo(undo_chdir, home, 0);
  i64 result = forward(c);
  note_folder_change();
  return result;
}

static i64 open_as_input(u32 flags, u64 number) {
  enum {
    KEPT = O_ACCMODE | O_APPEND | O_NONBLOCK | O_NOFOLLOW | O_NOATIME | O_SYNC | LARGE_FILE,
    FORGOTTEN = O_CREAT | O_NOCTTY | O_CLOEXEC,
  };
  i64 fd = free_descriptor(0);
  if (!failed(fd) && flags & O_DIRECTORY && !(flags & (O_CREAT | (O_TMPFILE & ~O_DIRECTORY)))) return -ENOTDIR;
  if (failed(fd) || flags & ~(KEPT | FORGOTTEN)) step_aside(REASON_INPUT, number);
  install(fd, open_input((flags & KEPT) | LARGE_FILE), flags & O_CLOEXEC);
  return fd;
}

// A link of the program's own making may lead to the input, whose bytes on disk are not this run's.
static void check_opened(const struct file *f, u64 number) {
  struct stat s;
  if (!failed(sys(fstat, f->real, &s)) && is_input_inode(s.st_dev, s.st_ino)) step_aside(REASON_INPUT, number);
}

static i64 open_at(const struct call *c, u64 folder, u64 path, u32 flags, u64 mode) {
  enum name name = classify_name(folder, path);
  if (name == INPUT_NAME || (name == LINK_TO_INPUT && !(flags & O_NOFOLLOW))) return open_as_input(flags, c->number);
  if (name == PRIVATE_NAME || name == LINK_TO_INPUT) step_aside(REASON_PROC, c->number);
  if (flags & O_CREAT) note_changed_files();
  struct call real = {.number = SYS_openat, .arg = {real_folder(folder), path, flags, mode}};
  i64 fd = open_real_file(&real, flags & O_CLOEXEC);
  if (!failed(fd)) check_opened(file_of(fd), c->number);
  return fd;
}

i64 sys_open(const struct call *c) { return open_at(c, AT_FDCWD, c->arg[0], c->arg[1], c->arg[2]); }
i64 sys_openat(const struct call *c) { return open_at(c, c->arg[0], c->arg[1], c->arg[2], c->arg[3]); }
i64 sys_creat(const struct call *c) { return open_at(c, AT_FDCWD, c->arg[0], O_CREAT | O_WRONLY | O_TRUNC, c->arg[1]); }

static i64 stat_file(u64 fd, u64 to) {
  struct file *f = file_of(fd);
  if (!f) return -EBADF;
  struct stat s;
  i64 error = f->ops->stat(f, &s);
  return error ? error : copy_out(to, &s, sizeof s);
}

static i64 stat_at(const struct call *c, u64 folder, u64 path, u64 to, u32 flags) {
  enum name name = classify_name(folder, path);
  bool usual = !(flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT));
  if (usual && name == EMPTY_NAME && path && flags & AT_EMPTY_PATH && (i32)folder != AT_FDCWD) return stat_file(folder, to);
  if (name == PRIVATE_NAME || (name == LINK_TO_INPUT && (!usual || flags & AT_SYMLINK_NOFOLLOW)))
    step_aside(REASON_PROC, c->number);
  struct stat s;
  bool known = usual && (name == INPUT_NAME || name == LINK_TO_INPUT);
  i64 error = known ? 0 : sys(newfstatat, real_folder(folder), path, &s, flags);
  if (error) return error;
  if (known || is_input_inode(s.st_dev, s.st_ino)) stat_input(&s);
  return copy_out(to, &s, sizeof s);
}

i64 sys_fstat(const struct call *c) { return stat_file(c->arg[0], c->arg[1]); }
i64 sys_stat(const struct call *c) { return stat_at(c, AT_FDCWD, c->arg[0], c->arg[1], 0); }
i64 sys_lstat(const struct call *c) { return stat_at(c, AT_FDCWD, c->arg[0], c->arg[1], AT_SYMLINK_NOFOLLOW); }
i64 sys_newfstatat(const struct call *c) { return stat_at(c, c->arg[0], c->arg[1], c->arg[2], c->arg[3]); }

// As st_dev encodes it.
static u64 device_of(const struct statx *s) {
  return (s->stx_dev_minor & 0xff) | s->stx_dev_major << 8 | (u64)(s->stx_dev_minor & ~0xff) << 12;
}

// The real kernel judges the flags and the mask.
i64 sys_statx(const struct call *c) {
  u64 folder = c->arg[0], path = c->arg[1], flags = c->arg[2];
  enum name name = classify_name(folder, path);
  if (name == PRIVATE_NAME || (name == LINK_TO_INPUT && flags & AT_SYMLINK_NOFOLLOW)) step_aside(REASON_PROC, c->number);
  if (name == LINK_TO_INPUT) path = (u64)setup.input_path;
  struct statx s;
  i64 error = sys(statx, real_folder(folder), path, flags, c->arg[3], &s);
  if (error) return error;
  struct file *f = name == EMPTY_NAME ? file_of(folder) : NULL;
  if ((f && f->ops == &input_ops) || is_input_inode(device_of(&s), s.stx_ino)) statx_input(&s);
  struct stat own; // the real file was only a model of its kind
  if (f && f->ops->notifies && !f->ops->stat(f, &own)) s.stx_ino = own.st_ino;
  return copy_out(c->arg[4], &s, sizeof s);
}
