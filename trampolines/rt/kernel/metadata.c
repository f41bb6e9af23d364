// Modes, owners, times and extended attributes. The sandbox lets the program change none of them.
#include "paths.h"

// The sandbox's filter makes the call succeed, without a look at its arguments.
i64 sys_ignored(const struct call *c) {
  static bool has_filter;
  has_filter = has_filter || sys(fchmod, -1, 0) == 0;
  if (!has_filter) step_aside(REASON_SYSCALL, c->number);
  return 0;
}

// Linux numbers each of these calls for a path, for a link and for a descriptor, in that order.
static bool lists(const struct call *c) { return c->number >= SYS_listxattr; }

// A file that the program made has no attributes. If its model has none either, that gives the right answer.
static i64 ask(const struct call *c, const char *path, bool is_model) {
  struct call real = {.number = lists(c) ? SYS_llistxattr : SYS_lgetxattr, .arg = {(u64)path, c->arg[1], c->arg[2], c->arg[3]}};
  if (!path || (is_model && sys(llistxattr, path, NULL, 0) > 0)) step_aside(REASON_SYSCALL, c->number);
  u32 buffer = lists(c) ? 1 : 2;
  if (!lists(c)) memory->expose(c->arg[1], MAX_NAME + 1, PROT_READ);
  memory->expose(c->arg[buffer], c->arg[buffer + 1], PROT_WRITE);
  return pass(&real);
}

static i64 ask_of_node(const struct call *c, const struct node *n) { return ask(c, n ? n->model->path : NULL, n && !n->disk); }

static i64 ask_by_path(const struct call *c, u32 how) {
  struct path p;
  i64 error = find_file(&p, AT_FDCWD, c->arg[0], how);
  if (error) return error;
  if (p.reached == MAGIC_LINK) step_aside(REASON_PROC, c->number);
  return ask_of_node(c, p.node);
}

i64 sys_xattr(const struct call *c) { return ask_by_path(c, FOLLOW); }
i64 sys_lxattr(const struct call *c) { return ask_by_path(c, 0); }

i64 sys_fxattr(const struct call *c) {
  const struct file *f = usable_file_of(c->arg[0]);
  return f ? ask_of_node(c, f->node) : -EBADF;
}
