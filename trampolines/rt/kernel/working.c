// The program's working folder, its root and its mask for new files. The real ones never change.
#include "identity.h"
#include "paths.h"

void adopt_folders(void) {
  char path[MAX_PATH];
  root_folder = read_root();
  if (!failed(sys(getcwd, path, sizeof path)) && path[0] == '/') working_folder = node_at(path);
  if (!working_folder) step_aside(REASON_FILES, SYS_getcwd);
  creation_mask = sys(umask, 0);
  sys(umask, creation_mask);
}

static i64 check_entering(const struct call *c, struct node *n) {
  if (!n) step_aside(REASON_PROC, c->number);
  return is_folder(n) ? refusal(n, X_OK) : -ENOTDIR;
}

i64 sys_chdir(const struct call *c) {
  struct path p;
  i64 error = find_file(&p, AT_FDCWD, c->arg[0], FOLLOW) ?: check_entering(c, p.node);
  if (!error) working_folder = p.node;
  return error;
}

i64 sys_fchdir(const struct call *c) {
  struct file *f = file_of(c->arg[0]);
  if (!f) return -EBADF;
  if (type_of(f) != S_IFDIR) return -ENOTDIR;
  i64 error = check_entering(c, f->node);
  if (!error) working_folder = f->node;
  return error;
}

i64 sys_chroot(const struct call *c) {
  struct path p;
  i64 error = find_file(&p, AT_FDCWD, c->arg[0], FOLLOW) ?: check_entering(c, p.node);
  if (error) return error;
  if (!has_capability(CAP_SYS_CHROOT)) return -EPERM;
  root_folder = p.node;
  return 0;
}

i64 sys_getcwd(const struct call *c) {
  if (is_removed(working_folder)) return -ENOENT;
  char buffer[MAX_PATH];
  const char *path = path_of(working_folder, buffer);
  if (!path) step_aside(REASON_SYSCALL, c->number);
  u64 size = text_length(path) + 1;
  if (size > c->arg[1]) return -ERANGE;
  return copy_out(c->arg[0], path, size) ?: (i64)size;
}

i64 sys_umask(const struct call *c) {
  u32 before = creation_mask;
  creation_mask = c->arg[0] & ACCESSPERMS;
  return before;
}
