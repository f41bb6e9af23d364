// Moves a file to another name, or lets two change places.
#include "paths.h"

#include <stdio.h>

static bool is_at_or_under(struct node *folder, const struct node *top) {
  while (folder != top && folder->entry) folder = parent_of(folder);
  return folder == top;
}

static i64 check_names(const struct path *from, const struct path *to, u32 flags) {
  bool exchanges = flags & RENAME_EXCHANGE;
  if (!on_one_mount(from->folder, to->folder)) return -EXDEV;
  if (from->last != PLAIN_NAME) return -EBUSY;
  if (to->last != PLAIN_NAME) return flags & RENAME_NOREPLACE ? -EEXIST : -EBUSY;
  if (is_on_read_only_mount(from->folder)) return -EROFS;
  if (!from->node || is_removed(to->folder) || (exchanges && !to->node)) return -ENOENT;
  if (to->node && flags & RENAME_NOREPLACE) return -EEXIST;
  if (from->ends_with_slash && !is_folder(from->node)) return -ENOTDIR;
  if (to->ends_with_slash && !is_folder(exchanges ? to->node : from->node)) return -ENOTDIR;
  if (is_at_or_under(to->folder, from->node)) return -EINVAL;
  if (to->node && is_at_or_under(from->folder, to->node)) return exchanges ? -EINVAL : -ENOTEMPTY;
  if (!from->folder->is_allowed || !to->folder->is_allowed) return -EACCES;
  return from->folder != to->folder && landlock_version() == LANDLOCK_NO_MOVES ? -EXDEV : 0;
}

// A folder that gets another parent has its two dots rewritten.
static i64 check_leaving(const struct path *p, const struct path *other) {
  return is_folder(p->node) && p->folder != other->folder ? refusal(p->node, W_OK) : 0;
}

static i64 check_files(const struct path *from, const struct path *to, bool exchanges) {
  i64 error = check_removing(from->folder, from->node) ?: check_removing(to->folder, to->node ?: from->node);
  if (error) return error;
  bool replaces = to->node && !exchanges;
  if (replaces && is_folder(from->node) != is_folder(to->node)) return is_folder(to->node) ? -EISDIR : -ENOTDIR;
  error = check_leaving(from, to) ?: (exchanges ? check_leaving(to, from) : 0);
  if (error) return error;
  if (!on_one_mount(from->folder, from->node) || (to->node && !on_one_mount(to->folder, to->node))) return -EBUSY;
  return replaces && is_folder(to->node) && !is_empty(to->node) ? -ENOTEMPTY : 0;
}

static void move_name(const struct path *from, const struct path *to, bool exchanges) {
  remove_name(from->folder, from->name, from->node);
  if (to->node) remove_name(to->folder, to->name, to->node);
  add_name(to->folder, to->name, from->node);
  if (exchanges) add_name(from->folder, from->name, to->node);
  else if (to->node) retire(to->node);
}

static i64 rename_at(const struct call *c, u64 old_folder, u64 old_addr, u64 folder, u64 addr, u32 flags) {
  enum { BOTH = RENAME_NOREPLACE | RENAME_EXCHANGE };
  if (flags & ~(BOTH | RENAME_WHITEOUT) || (flags & BOTH) == BOTH) return -EINVAL;
  if (flags & RENAME_WHITEOUT) step_aside(REASON_SYSCALL, c->number);
  struct path from, to;
  i64 error = find_name(&from, old_folder, old_addr, AS_NAME) ?: find_name(&to, folder, addr, AS_NAME);
  if (error == -ENAMETOOLONG) step_aside(REASON_SYSCALL, c->number); // Linux looks at the last names later
  if (error) return error;
  if (from.reached != IN_TREE || to.reached != IN_TREE) step_aside(REASON_PROC, c->number);
  error = check_names(&from, &to, flags);
  if (error || from.node == to.node) return error;
  error = check_files(&from, &to, flags & RENAME_EXCHANGE);
  if (!error) move_name(&from, &to, flags & RENAME_EXCHANGE);
  return error;
}

i64 sys_rename(const struct call *c) { return rename_at(c, AT_FDCWD, c->arg[0], AT_FDCWD, c->arg[1], 0); }
i64 sys_renameat(const struct call *c) { return rename_at(c, c->arg[0], c->arg[1], c->arg[2], c->arg[3], 0); }
i64 sys_renameat2(const struct call *c) { return rename_at(c, c->arg[0], c->arg[1], c->arg[2], c->arg[3], c->arg[4]); }
