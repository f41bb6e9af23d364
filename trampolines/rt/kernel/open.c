// Opens files.
#include "events.h"
#include "paths.h"

enum {
  TEMPORARY = O_TMPFILE & ~O_DIRECTORY,
  FULL_SYNC = O_SYNC & ~O_DSYNC,
  // The flags that stay with the open file.
  KEPT = O_ACCMODE | O_APPEND | O_NONBLOCK | O_SYNC | O_ASYNC | O_DIRECT | O_DIRECTORY | O_NOFOLLOW | O_NOATIME | TEMPORARY,
  OF_PATH = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC, // all that count beside O_PATH
  PLAIN_READING = O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | LARGE_FILE,
};

// For O_PATH, which stops all other calls before they get here.
static const struct file_ops name_ops = {NODE_OPS};

struct request {
  const struct call *call;
  u32 flags, mode;
  u32 fd; // that the file is to get
};

static bool writes(const struct request *r) { return (r->flags & O_ACCMODE) != O_RDONLY; }

static u32 kept_flags(const struct request *r) {
  if (r->flags & O_PATH) return r->flags & ~O_CLOEXEC;
  return (r->flags & KEPT) | LARGE_FILE | (r->flags & FULL_SYNC ? O_DSYNC : 0);
}

static i64 give(const struct request *r, struct file *f) {
  install(r->fd, f, r->flags & O_CLOEXEC);
  return r->fd;
}

static i64 give_node(const struct request *r, const struct file_ops *ops, struct node *n) {
  if (r->flags & (O_DIRECT | O_ASYNC) || (r->flags & O_ACCMODE) == O_ACCMODE) step_aside(REASON_SYSCALL, r->call->number);
  return give(r, new_node_file(ops, n, kept_flags(r)));
}

// n is NULL for a file in /proc.
static i64 open_really(const struct request *r, const char *path, struct node *n) {
  struct call real = {.number = SYS_open, .arg = {(u64)path, r->flags, r->mode}};
  i64 fd = open_real_file(&real, r->flags & O_CLOEXEC);
  if (!failed(fd)) file_of(fd)->node = n;
  return fd;
}

static i64 open_regular_node(const struct request *r, struct node *n) {
  if (is_live(n)) return open_really(r, n->disk->path, n);
  if (r->flags & O_TRUNC && !writes(r) && landlock_version() < LANDLOCK_TRUNCATE) step_aside(REASON_SYSCALL, r->call->number);
  i64 error = writes(r) || r->flags & O_TRUNC ? write_refusal(n) : 0;
  if (error) return error;
  if (r->flags & O_TRUNC) {
    resize_file(n, 0);
    mark_modified(n);
  }
  if (n->part || n->contents.is_own || read_disk(n)) return give_node(r, &regular_ops, n);
  if (writes(r)) step_aside(REASON_LIMIT, r->call->number);
  show_apart(n);
  return open_really(r, n->disk->path, n);
}

static i64 open_special(const struct request *r, struct node *n) {
  const struct file_ops *ops = device_ops(&n->stat);
  if (ops && (ops->write || !writes(r))) return give_node(r, ops, n);
  if (n->disk) return open_really(r, n->disk->path, n);
  if (S_ISSOCK(n->stat.st_mode)) return -ENXIO;
  i64 fd = open_fifo(&n->pipe, &n->stat, kept_flags(r) | (r->flags & O_CLOEXEC));
  if (!failed(fd)) file_of(fd)->node = n;
  return fd;
}

static i64 open_node(const struct request *r, struct node *n) {
  if (r->flags & O_CREAT && r->flags & O_EXCL) return -EEXIST;
  if (r->flags & O_CREAT && is_folder(n)) return -EISDIR;
  if (r->flags & O_DIRECTORY && !is_folder(n)) return -ENOTDIR;
  if (r->flags & O_PATH) return give_node(r, &name_ops, n);
  if (is_link(n)) return -ELOOP;
  if (is_folder(n) && (writes(r) || r->flags & O_TRUNC)) return -EISDIR;
  if (is_regular(n) && r->flags & O_TRUNC && is_on_read_only_mount(n)) return -EROFS;
  i64 error = refusal(n, ((r->flags & O_ACCMODE) == O_WRONLY ? 0 : R_OK) | (writes(r) ? W_OK : 0));
  if (error) return error;
  if (r->flags & O_NOATIME && !is_owner(n)) return -EPERM;
  if (is_regular(n)) return open_regular_node(r, n);
  if (!is_folder(n)) return open_special(r, n);
  return is_live(n) ? open_really(r, n->disk->path, n) : give_node(r, &folder_ops, n);
}

static i64 create(const struct request *r, const struct path *p) {
  i64 error = check_making(p->folder);
  if (error) return error;
  struct node *n = make_node(p->folder, S_IFREG | r->mode);
  add_name(p->folder, p->name, n);
  return give_node(r, &regular_ops, n);
}

static i64 create_nameless(const struct request *r, struct node *folder) {
  if (!is_folder(folder)) return -ENOTDIR;
  if (is_removed(folder) || is_live(folder)) step_aside(REASON_SYSCALL, r->call->number); // file systems differ
  i64 error = check_making(folder);
  if (error) return error;
  struct node *n = make_node(folder, S_IFREG | r->mode);
  n->can_be_linked = !(r->flags & O_EXCL);
  return give_node(r, &regular_ops, n);
}

static i64 open_in_proc(const struct request *r, const struct path *p) {
  if (p->reached == OUTSIDE) return open_really(r, p->rest, NULL);
  if (p->reached == MAGIC_LINK && !(r->flags & (O_CREAT | O_DIRECTORY | O_PATH))) return -ELOOP;
  bool only_lists = !writes(r) && !(r->flags & (O_CREAT | O_TRUNC | O_PATH));
  if (p->reached == DESCRIPTORS && only_lists) return give(r, new_file(&descriptors_ops, kept_flags(r), -1));
  bool is_piped_input = p->reached == OPEN_FILE && p->file->ops == &piped_input_ops && !p->ends_with_slash;
  if (is_piped_input && !(r->flags & ~PLAIN_READING)) return give(r, new_file(&piped_input_ops, kept_flags(r), -1));
  step_aside(REASON_PROC, r->call->number);
}

static i64 open_found(const struct request *r, const struct path *p) {
  bool has_node = p->reached == IN_TREE || (p->reached == OPEN_FILE && p->node);
  if (!has_node) return open_in_proc(r, p);
  if (r->flags & O_CREAT && p->ends_with_slash && p->last == PLAIN_NAME) return -EISDIR;
  if (!p->node) return r->flags & O_CREAT ? create(r, p) : -ENOENT;
  if (p->ends_with_slash && !is_folder(p->node)) return -ENOTDIR;
  return r->flags & TEMPORARY ? create_nameless(r, p->node) : open_node(r, p->node);
}

static i64 check_flags(const struct request *r) {
  if (r->flags & O_CREAT && r->flags & O_DIRECTORY && !(r->flags & TEMPORARY))
    step_aside(REASON_SYSCALL, r->call->number); // versions of Linux differ
  if (!(r->flags & TEMPORARY)) return 0;
  return r->flags & O_DIRECTORY && !(r->flags & O_CREAT) && writes(r) ? 0 : -EINVAL;
}

static i64 open_at(const struct call *c, u64 folder, u64 addr, u32 flags, u32 mode) {
  struct request r = {.call = c, .flags = flags & O_PATH ? flags & OF_PATH : flags, .mode = mode & ALLPERMS};
  bool follows = !(r.flags & O_NOFOLLOW) && !(r.flags & O_CREAT && r.flags & O_EXCL);
  u32 how = (follows ? FOLLOW : 0) | (r.flags & O_CREAT ? AS_NAME : 0);
  struct path p;
  i64 error = check_flags(&r) ?: read_path(&p, addr, how), fd = free_descriptor(0);
  if (error && failed(fd)) step_aside(REASON_SYSCALL, c->number); // versions of Linux differ in which comes first
  if (error || failed(fd)) return error ?: fd;
  r.fd = fd;
  return walk(&p, folder, how) ?: open_found(&r, &p);
}

i64 sys_open(const struct call *c) { return open_at(c, AT_FDCWD, c->arg[0], c->arg[1], c->arg[2]); }
i64 sys_openat(const struct call *c) { return open_at(c, c->arg[0], c->arg[1], c->arg[2], c->arg[3]); }
i64 sys_creat(const struct call *c) { return open_at(c, AT_FDCWD, c->arg[0], O_CREAT | O_WRONLY | O_TRUNC, c->arg[1]); }

i64 sys_memfd_create(const struct call *c) {
  char name[MAX_NAME + 1 - (sizeof "memfd:" - 1)];
  u32 flags = c->arg[1];
  if (flags & ~(MFD_CLOEXEC | MFD_ALLOW_SEALING)) step_aside(REASON_SYSCALL, c->number);
  i64 error = copy_text_in(name, c->arg[0], sizeof name);
  if (error) return error == -ENAMETOOLONG ? -EINVAL : error;
  i64 fd = free_descriptor(0);
  if (!failed(fd)) install(fd, new_node_file(&regular_ops, make_memory_file(), O_RDWR | LARGE_FILE), flags & MFD_CLOEXEC);
  return fd;
}
