// Calls that ask about a file.
#include "paths.h"

enum { STAT_FLAGS = AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_SYNC_TYPE };

// Returns the path of a file about which only the real kernel can answer, or NULL.
static const char *live_path(const struct path *p, u64 number) {
  if (p->reached == MAGIC_LINK) step_aside(REASON_PROC, number);
  if (p->reached == DESCRIPTORS) return "/proc/self/fd";
  if (p->reached == OUTSIDE) return p->rest;
  return p->node && is_live(p->node) && !p->file ? p->node->disk->path : NULL;
}

// Linux 6.11 began to take NULL for an empty path.
static i64 find_for_stat(struct path *p, const struct call *c, u64 folder, u64 addr, u32 flags) {
  if (flags & ~STAT_FLAGS && flags & AT_EMPTY_PATH) step_aside(REASON_SYSCALL, c->number);
  if (flags & ~STAT_FLAGS) return -EINVAL;
  if (!addr && flags & AT_EMPTY_PATH) step_aside(REASON_SYSCALL, c->number);
  return find_file(p, folder, addr, following(flags));
}

// The node of a FIFO knows more than its pipe does.
static i64 stat_file(struct file *f, struct stat *s) { return f->node && !f->node->disk ? stat_by_node(f, s) : f->ops->stat(f, s); }

static i64 stat_found(const struct path *p, struct stat *s) {
  if (p->file) return stat_file(p->file, s);
  stat_node(p->node, s);
  return 0;
}

static i64 stat_at(const struct call *c, u64 folder, u64 addr, u64 to, u32 flags) {
  struct path p;
  struct stat s;
  i64 error = find_for_stat(&p, c, folder, addr, flags);
  if (error) return error;
  const char *live = live_path(&p, c->number);
  error = live ? sys(newfstatat, AT_FDCWD, live, &s, flags) : stat_found(&p, &s);
  return error ?: copy_out(to, &s, sizeof s);
}

i64 sys_stat(const struct call *c) { return stat_at(c, AT_FDCWD, c->arg[0], c->arg[1], 0); }
i64 sys_lstat(const struct call *c) { return stat_at(c, AT_FDCWD, c->arg[0], c->arg[1], AT_SYMLINK_NOFOLLOW); }
i64 sys_newfstatat(const struct call *c) { return stat_at(c, c->arg[0], c->arg[1], c->arg[2], c->arg[3]); }

i64 sys_fstat(const struct call *c) {
  struct file *f = file_of(c->arg[0]);
  if (!f) return -EBADF;
  struct stat s;
  return stat_file(f, &s) ?: copy_out(c->arg[1], &s, sizeof s);
}

static struct statx_timestamp timestamp_of(struct timespec t) {
  return (struct statx_timestamp){.tv_sec = t.tv_sec, .tv_nsec = t.tv_nsec};
}

// As st_dev encodes them.
static u32 major_of(u64 device) { return device >> 8 & 0xfff; }
static u32 minor_of(u64 device) { return (device & 0xff) | (device >> 12 & 0xfff00); }

// What stat does not tell comes from the file's model. n may be NULL.
static void extend(struct statx *x, const struct stat *s, const struct node *n) {
  if (n) copy(x, &n->model->statx, sizeof *x);
  else zero(x, sizeof *x);
  if (n && !n->disk) {
    x->stx_attributes = 0;
    x->stx_btime = timestamp_of(s->st_atim);
  }
  x->stx_mask |= STATX_BASIC_STATS;
  x->stx_blksize = s->st_blksize;
  x->stx_nlink = s->st_nlink;
  x->stx_uid = s->st_uid;
  x->stx_gid = s->st_gid;
  x->stx_mode = s->st_mode;
  x->stx_ino = s->st_ino;
  x->stx_size = s->st_size;
  x->stx_blocks = s->st_blocks;
  x->stx_atime = timestamp_of(s->st_atim);
  x->stx_ctime = timestamp_of(s->st_ctim);
  x->stx_mtime = timestamp_of(s->st_mtim);
  x->stx_rdev_major = major_of(s->st_rdev);
  x->stx_rdev_minor = minor_of(s->st_rdev);
  x->stx_dev_major = major_of(s->st_dev);
  x->stx_dev_minor = minor_of(s->st_dev);
}

i64 sys_statx(const struct call *c) {
  u32 flags = c->arg[2], mask = c->arg[3];
  if (mask & STATX__RESERVED || (flags & AT_STATX_SYNC_TYPE) == AT_STATX_SYNC_TYPE) return -EINVAL;
  struct path p;
  i64 error = find_for_stat(&p, c, c->arg[0], c->arg[1], flags);
  if (error) return error;
  struct stat s;
  struct statx x;
  const char *live = live_path(&p, c->number);
  error = live ? sys(statx, AT_FDCWD, live, flags, mask, &x) : stat_found(&p, &s);
  if (error) return error;
  if (!live) extend(&x, &s, p.node);
  return copy_out(c->arg[4], &x, sizeof x);
}

static i64 give_statfs(const struct node *n, u64 to) { return copy_out(to, &n->model->mount->statfs, sizeof(struct statfs)); }

i64 sys_statfs(const struct call *c) {
  struct path p;
  i64 error = find_file(&p, AT_FDCWD, c->arg[0], FOLLOW);
  if (error) return error;
  if (p.node) return give_statfs(p.node, c->arg[1]);
  const char *live = live_path(&p, c->number);
  if (!live) step_aside(REASON_PROC, c->number);
  struct statfs s;
  return sys(statfs, live, &s) ?: copy_out(c->arg[1], &s, sizeof s);
}

i64 sys_fstatfs(const struct call *c) {
  const struct file *f = file_of(c->arg[0]);
  return f && f->node ? give_statfs(f->node, c->arg[1]) : forward(c);
}

static i64 access_at(const struct call *c, u64 folder, u64 addr, u32 access, u32 flags) {
  if (access & ~(R_OK | W_OK | X_OK) || flags & ~(AT_EACCESS | AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) return -EINVAL;
  struct path p;
  i64 error = find_file(&p, folder, addr, following(flags));
  if (error) return error;
  const char *live = live_path(&p, c->number);
  if (live) return sys(faccessat2, AT_FDCWD, live, access, flags);
  if (!access) return 0;
  if (!p.node) step_aside(REASON_PROC, c->number);
  return flags & AT_EACCESS ? refusal(p.node, access) : real_refusal(p.node, access);
}

i64 sys_access(const struct call *c) { return access_at(c, AT_FDCWD, c->arg[0], c->arg[1], 0); }
i64 sys_faccessat(const struct call *c) { return access_at(c, c->arg[0], c->arg[1], c->arg[2], 0); }
i64 sys_faccessat2(const struct call *c) { return access_at(c, c->arg[0], c->arg[1], c->arg[2], c->arg[3]); }

static i64 give_text(const char *text, u64 to, u32 room) {
  u32 length = MIN(text_length(text), room);
  return copy_out(to, text, length) ?: length;
}

// The link names the file as it is called now.
static i64 read_magic_link(const struct path *p, const struct call *c, u64 to, u32 room) {
  static const char deleted[] = " (deleted)";
  char buffer[MAX_PATH + sizeof deleted];
  const char *path = NULL;
  if (p->node && !p->node->had_links) path = path_of(p->node, buffer);
  if (!path) step_aside(REASON_PROC, c->number);
  if (is_removed(p->node)) copy(buffer + MAX_PATH - 1, deleted, sizeof deleted);
  return give_text(path, to, room);
}

static i64 read_real_link(const char *path, u64 to, u32 room) {
  char target[MAX_PATH];
  i64 length = sys(readlink, path, target, MIN(room, sizeof target));
  if (failed(length)) return length;
  return copy_out(to, target, length) ?: length;
}

static i64 read_link_at(const struct call *c, u64 folder, u64 addr, u64 to, i32 room) {
  if (room <= 0) return -EINVAL;
  struct path p;
  i64 error = read_path(&p, addr, MAY_BE_EMPTY);
  if (error) return error;
  bool is_empty_path = !*p.rest;
  error = find_file(&p, folder, addr, MAY_BE_EMPTY);
  if (error) return error;
  if (p.reached == OUTSIDE) return read_real_link(p.rest, to, room);
  if (p.reached == MAGIC_LINK) return read_magic_link(&p, c, to, room);
  if (p.node && is_link(p.node)) return give_text(target_of(p.node), to, room);
  return is_empty_path ? -ENOENT : -EINVAL;
}

i64 sys_readlink(const struct call *c) { return read_link_at(c, AT_FDCWD, c->arg[0], c->arg[1], c->arg[2]); }
i64 sys_readlinkat(const struct call *c) { return read_link_at(c, c->arg[0], c->arg[1], c->arg[2], c->arg[3]); }
