// Calls that add a name to a folder, or remove one. Each checks in the order that Linux and Landlock do.
#include "identity.h"
#include "paths.h"

static i64 check_changing(struct node *folder) {
  if (is_live(folder)) step_aside(REASON_PROC, 0);
  if (is_on_read_only_mount(folder)) return -EROFS;
  return folder->is_allowed ? refusal(folder, W_OK | X_OK) : -EACCES;
}

i64 check_making(struct node *folder) {
  if (is_removed(folder)) return -ENOENT;
  return check_changing(folder) ?: room_for_name();
}

i64 check_removing(struct node *folder, struct node *n) {
  i64 error = check_changing(folder);
  if (error) return error;
  return folder->stat.st_mode & S_ISVTX && !is_owner(folder) && !is_owner(n) ? -EPERM : 0;
}

static i64 find_in_tree(struct path *p, const struct call *c, u64 folder, u64 addr) {
  i64 error = find_name(p, folder, addr, AS_NAME);
  if (!error && p->reached != IN_TREE) step_aside(REASON_PROC, c->number);
  return error;
}

static i64 find_vacancy(struct path *p, const struct call *c, u64 folder, u64 addr, bool for_folder) {
  i64 error = find_in_tree(p, c, folder, addr);
  if (error) return error;
  if (p->node) return -EEXIST;
  if (is_removed(p->folder)) return -ENOENT;
  if (p->ends_with_slash && !for_folder) return -ENOENT;
  return is_on_read_only_mount(p->folder) ? -EROFS : 0;
}

static i64 make_at(const struct call *c, u64 folder, u64 addr, u32 mode) {
  struct path p;
  i64 error = find_vacancy(&p, c, folder, addr, S_ISDIR(mode));
  if (error) return error;
  if (S_ISCHR(mode) || S_ISBLK(mode)) {
    if (!landlock_version()) step_aside(REASON_SYSCALL, c->number);
    return -EACCES;
  }
  error = check_making(p.folder);
  if (!error) add_name(p.folder, p.name, make_node(p.folder, mode));
  return error;
}

static u32 folder_mode(u32 mode) { return S_IFDIR | (mode & (ACCESSPERMS | S_ISVTX)); }

i64 sys_mkdir(const struct call *c) { return make_at(c, AT_FDCWD, c->arg[0], folder_mode(c->arg[1])); }
i64 sys_mkdirat(const struct call *c) { return make_at(c, c->arg[0], c->arg[1], folder_mode(c->arg[2])); }

static i64 make_special(const struct call *c, u64 folder, u64 addr, u16 mode) {
  if (!(mode & S_IFMT)) mode |= S_IFREG;
  if (S_ISDIR(mode)) return -EPERM;
  bool is_known = S_ISREG(mode) || S_ISCHR(mode) || S_ISBLK(mode) || S_ISFIFO(mode) || S_ISSOCK(mode);
  return is_known ? make_at(c, folder, addr, mode) : -EINVAL;
}

i64 sys_mknod(const struct call *c) { return make_special(c, AT_FDCWD, c->arg[0], c->arg[1]); }
i64 sys_mknodat(const struct call *c) { return make_special(c, c->arg[0], c->arg[1], c->arg[2]); }

static i64 make_link(const struct call *c, u64 target_addr, u64 folder, u64 addr) {
  char target[MAX_PATH];
  struct path p;
  i64 error = copy_text_in(target, target_addr, sizeof target);
  if (error) return error;
  if (!target[0]) return -ENOENT;
  error = find_vacancy(&p, c, folder, addr, false) ?: check_making(p.folder);
  if (error) return error;
  struct node *link = make_node(p.folder, S_IFLNK | ACCESSPERMS);
  link->stat.st_size = text_length(target);
  link->target = copy(allocate(link->stat.st_size + 1), target, link->stat.st_size);
  add_name(p.folder, p.name, link);
  return 0;
}

i64 sys_symlink(const struct call *c) { return make_link(c, c->arg[0], AT_FDCWD, c->arg[1]); }
i64 sys_symlinkat(const struct call *c) { return make_link(c, c->arg[0], c->arg[1], c->arg[2]); }

static i64 check_linking(const struct call *c, struct node *n, struct node *folder) {
  enum { FEWEST_LINKS = 1000 }; // that every file system allows
  if (!on_one_mount(n, folder)) return -EXDEV;
  bool is_own_place = n->is_allowed && n->entry && !n->entry->folder->is_allowed;
  if (!is_owner(n) || is_own_place || n->stat.st_nlink >= FEWEST_LINKS || landlock_version() == LANDLOCK_NO_MOVES)
    step_aside(REASON_SYSCALL, c->number); // the answer depends on how Linux is set up
  if (!folder->is_allowed) return -EACCES;
  if (!n->is_allowed) return -EXDEV;
  i64 error = check_making(folder);
  if (error) return error;
  if (is_folder(n)) return -EPERM;
  return is_removed(n) && !n->can_be_linked ? -ENOENT : 0;
}

static i64 link_at(const struct call *c, u64 old_folder, u64 old_addr, u64 folder, u64 addr, u32 flags) {
  if (flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH)) return -EINVAL;
  if (flags & AT_EMPTY_PATH && !has_capability(CAP_DAC_READ_SEARCH)) step_aside(REASON_SYSCALL, c->number);
  struct path p;
  i64 error = find_file(&p, old_folder, old_addr, following(flags & AT_SYMLINK_FOLLOW ? flags : flags | AT_SYMLINK_NOFOLLOW));
  if (error) return error;
  struct node *n = p.node;
  if (!n || p.reached == MAGIC_LINK) step_aside(REASON_PROC, c->number);
  error = find_vacancy(&p, c, folder, addr, false) ?: check_linking(c, n, p.folder);
  if (error) return error;
  add_name(p.folder, p.name, n);
  n->had_links = true;
  n->can_be_linked = false;
  return 0;
}

i64 sys_link(const struct call *c) { return link_at(c, AT_FDCWD, c->arg[0], AT_FDCWD, c->arg[1], 0); }
i64 sys_linkat(const struct call *c) { return link_at(c, c->arg[0], c->arg[1], c->arg[2], c->arg[3], c->arg[4]); }

static i64 check_unlink(const struct path *p) {
  if (p->last != PLAIN_NAME) return -EISDIR;
  if (is_on_read_only_mount(p->folder)) return -EROFS;
  if (!p->node) return -ENOENT;
  if (p->ends_with_slash) return is_folder(p->node) ? -EISDIR : -ENOTDIR;
  i64 error = check_removing(p->folder, p->node);
  if (error) return error;
  if (is_folder(p->node)) return -EISDIR;
  return on_one_mount(p->folder, p->node) ? 0 : -EBUSY;
}

static i64 check_rmdir(const struct path *p) {
  static const i32 errors[] = {[DOT] = -EINVAL, [TWO_DOTS] = -ENOTEMPTY, [NO_NAME] = -EBUSY};
  if (p->last != PLAIN_NAME) return errors[p->last];
  if (is_on_read_only_mount(p->folder)) return -EROFS;
  if (!p->node) return -ENOENT;
  i64 error = check_removing(p->folder, p->node);
  if (error) return error;
  if (!is_folder(p->node)) return -ENOTDIR;
  if (!on_one_mount(p->folder, p->node)) return -EBUSY;
  return is_empty(p->node) ? 0 : -ENOTEMPTY;
}

static i64 remove_at(const struct call *c, u64 folder, u64 addr, u32 flags) {
  if (flags & ~AT_REMOVEDIR) return -EINVAL;
  struct path p;
  i64 error = find_in_tree(&p, c, folder, addr) ?: (flags ? check_rmdir(&p) : check_unlink(&p));
  if (error) return error;
  remove_name(p.folder, p.name, p.node);
  retire(p.node);
  return 0;
}

i64 sys_unlink(const struct call *c) { return remove_at(c, AT_FDCWD, c->arg[0], 0); }
i64 sys_unlinkat(const struct call *c) { return remove_at(c, c->arg[0], c->arg[1], c->arg[2]); }
i64 sys_rmdir(const struct call *c) { return remove_at(c, AT_FDCWD, c->arg[0], AT_REMOVEDIR); }
