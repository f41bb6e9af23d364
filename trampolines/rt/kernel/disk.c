// Reads the disk into the tree, each thing once: what a name is, what a folder holds, and a file's bytes.
#include "node.h"

#include <linux/magic.h>

enum {
  MAX_COPIED = 256 << 10, // a larger file is mapped, unless a forked run may cut it short
  MAX_MAPPED = 1 << 30,   // for all such files together
};

static const char *keep_text(const char *text, u64 length) { return copy(allocate_lasting(length + 1), text, length); }

static bool is_live_type(u64 type) {
  return type == PROC_SUPER_MAGIC || type == SYSFS_MAGIC || type == CGROUP_SUPER_MAGIC || type == CGROUP2_SUPER_MAGIC ||
         type == DEBUGFS_MAGIC || type == TRACEFS_MAGIC || type == SECURITYFS_MAGIC || type == DEVPTS_SUPER_MAGIC;
}

static struct mount *mount_of(const struct on_disk *d, const struct node *folder) {
  if (folder && folder->model->mount->id == d->statx.stx_mnt_id) return folder->model->mount;
  struct mount *m = allocate_lasting(sizeof *m);
  m->id = d->statx.stx_mnt_id;
  if (failed(sys(statfs, d->path, &m->statfs))) step_aside(REASON_FILES, SYS_statfs);
  m->is_live = is_live_type(m->statfs.f_type);
  return m;
}

static const char *read_target(const char *path) {
  char target[MAX_PATH];
  i64 length = sys(readlink, path, target, sizeof target);
  if (length <= 0) step_aside(REASON_FILES, SYS_readlink);
  return keep_text(target, length);
}

// The names of one file must lead to one node, if it can change.
static struct node *join_links(struct node *n) {
  static struct node *linked;
  if (is_folder(n) || n->stat.st_nlink < 2 || !n->is_allowed) return n;
  for (struct node *other = linked; other; other = other->disk->next_linked)
    if (is_same_inode(&other->stat, &n->stat)) return other;
  n->had_links = true;
  n->disk->next_linked = linked;
  linked = n;
  return n;
}

static i64 read_node(const char *path, const struct node *folder, struct node **found) {
  struct stat s;
  i64 error = sys(lstat, path, &s);
  if (error) return error;
  struct on_disk *d = allocate_lasting(sizeof *d);
  d->path = keep_text(path, text_length(path));
  if (sys(statx, AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID, &d->statx))
    step_aside(REASON_FILES, SYS_statx);
  d->mount = mount_of(d, folder);
  if (S_ISLNK(s.st_mode)) d->target = read_target(path);
  struct node *n = allocate_lasting(sizeof *n);
  n->model = n->disk = d;
  copy(&n->stat, &s, sizeof s);
  if (is_regular(n)) n->contents.size = s.st_size;
  mark_if_allowed(n, folder);
  *found = join_links(n);
  return 0;
}

struct node *read_root(void) {
  struct node *root;
  if (read_node("/", NULL, &root)) step_aside(REASON_FILES, SYS_lstat);
  return root;
}

static void join_path(char path[MAX_PATH], const struct node *folder, struct name name) {
  u32 length = folder->disk->path[1] ? text_length(folder->disk->path) : 0;
  if (length + name.length + 1 >= MAX_PATH) step_aside(REASON_LIMIT, 0);
  copy(path, folder->disk->path, length);
  path[length] = '/';
  copy(path + length + 1, name.text, name.length);
  path[length + 1 + name.length] = 0;
}

// e is the name's unread entry, or NULL.
static i64 read_entry(struct node *folder, struct name name, struct entry *e, struct node **found) {
  char path[MAX_PATH];
  join_path(path, folder, name);
  i64 error = read_node(path, folder, found);
  if (error && error != -ENOENT) return error;
  if (!e && !*found && !may_keep_absence(sizeof *e + name.length)) return 0;
  if (!e) e = add_lasting_entry(folder, name);
  e->is_unread = false;
  e->node = *found;
  if (e->node && !e->node->entry) e->node->entry = e;
  return 0;
}

// Inputs choose the names that are tried where the program may write, and one listing answers for them all.
static bool is_worth_listing(struct node *folder) {
  return folder->disk && folder->is_allowed && !is_live(folder) && !folder->disk->is_listed && !disk_refusal(folder->disk, R_OK);
}

// *found becomes NULL if there is no such name.
i64 look_up(struct node *folder, struct name name, struct node **found) {
  *found = NULL;
  if (is_removed(folder)) return 0;
  if (name.length > MAX_NAME) return -ENAMETOOLONG;
  struct entry *e = find_entry(folder, name);
  if (e && !e->is_unread) {
    *found = e->node;
    return 0;
  }
  if (!e && is_worth_listing(folder)) {
    list_disk(folder);
    e = find_entry(folder, name);
  }
  if (!e && (!folder->disk || folder->disk->is_listed)) return 0;
  return read_entry(folder, name, e, found);
}

struct listing {
  struct node *folder;
  struct entry **end;
};

static void add_listed(i64 real, const char *text, void *context) {
  (void)real;
  struct listing *l = context;
  const struct folder_entry *listed = (const void *)(text - offsetof(struct folder_entry, name));
  struct name name = {text, text_length(text)};
  struct entry *e = find_entry(l->folder, name);
  if (e && e->position) return;
  if (!e) {
    e = add_lasting_entry(l->folder, name);
    e->is_unread = true;
    e->inode = listed->inode;
    e->type = listed->type;
  }
  e->position = ++l->folder->disk->entry_count;
  *l->end = e;
  l->end = &e->next_in_folder;
}

void list_disk(struct node *folder) {
  struct on_disk *d = folder->disk;
  if (!d || d->is_listed) return;
  bool was_cut_short = d->entry_count;
  if (d->is_second_view || was_cut_short) step_aside(REASON_FILES, SYS_getdents64);
  i64 real = sys(open, d->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (failed(real)) step_aside(REASON_FILES, SYS_getdents64);
  each_entry(real, add_listed, &(struct listing){folder, &d->first});
  sys(close, real);
  d->is_listed = true;
}

static const u8 *copy_file(i64 real, u64 size) {
  u8 *bytes = allocate_cached_bytes(size + 1);
  return bytes && sys(pread64, real, bytes, size + 1, 0) == (i64)size ? bytes : NULL;
}

static const u8 *map_file(i64 real, u64 size) {
  static u64 mapped;
  if (size > MAX_MAPPED - mapped) return NULL;
  mapped += size;
  const u8 *bytes = reserve(size);
  return bytes && !failed(sys(mmap, bytes, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, real)) ? bytes : NULL;
}

// It fails too if the file's size has changed since it was first seen.
bool read_disk(struct node *n) {
  struct on_disk *d = n->disk;
  if (d->bytes) return true;
  u64 size = d->statx.stx_size;
  if (is_live(n)) return false;
  i64 real = borrow_real(d);
  struct stat s;
  if (failed(real) || sys(fstat, real, &s) || (u64)s.st_size != size) return false;
  d->bytes = size > MAX_COPIED && !n->is_allowed ? map_file(real, size) : copy_file(real, size);
  return d->bytes;
}

i64 disk_refusal(struct on_disk *d, u32 access) {
  if (!d->answers[access]) d->answers[access] = 1 - sys(faccessat, AT_FDCWD, d->path, access);
  return 1 - d->answers[access];
}

// It depends on the file system, so a real file there is asked.
i64 largest_offset(const struct node *n) {
  struct mount *m = n->model->mount;
  if (m->largest_offset) return m->largest_offset;
  i64 real = sys(open, n->model->path, (n->disk ? O_RDONLY : O_TMPFILE | O_RDWR) | O_CLOEXEC, S_IRUSR);
  if (failed(real)) step_aside(REASON_FILES, SYS_lseek);
  for (i64 bit = 1L << 62; bit; bit >>= 1)
    if (!failed(sys(lseek, real, m->largest_offset | bit, SEEK_SET))) m->largest_offset |= bit;
  sys(close, real);
  return m->largest_offset;
}
