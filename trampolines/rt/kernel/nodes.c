// Makes nodes, gives and takes their names, and says what stat shows of them.
#include "identity.h"
#include "node.h"

#include <linux/magic.h>

enum {
  FIRST_INODE = 0x7f000000, // far from those of most disks, and still of 31 bits
  TMPFS_ENTRY_SIZE = 20,    // tmpfs adds this to a folder's size for each name
};

RESTORED u32 creation_mask;
RESTORED bool real_name_is_gone;
static RESTORED u32 made_count;
static RESTORED i32 added_names;

i64 room_for_name(void) { return added_names < MAX_MADE_NAMES ? 0 : -ENOSPC; }

static bool is_on_tmpfs(const struct node *n) { return n->model->mount->statfs.f_type == TMPFS_MAGIC; }

// A default access control list would take the place of the mask.
static void check_plain(struct on_disk *d) {
  if (!d || d->is_plain) return;
  if (sys(getxattr, d->path, "system.posix_acl_default", NULL, 0) > 0) step_aside(REASON_FILES, SYS_getxattr);
  d->is_plain = true;
}

static struct node *new_node(const struct on_disk *model, const struct stat *like, u32 mode) {
  struct node *n = allocate(sizeof *n);
  n->model = model;
  n->is_allowed = true;
  n->stat.st_dev = like->st_dev;
  n->stat.st_blksize = like->st_blksize;
  n->stat.st_ino = FIRST_INODE + made_count++;
  n->stat.st_mode = mode;
  n->stat.st_uid = identity.user.file;
  n->stat.st_gid = identity.group.file;
  if (is_regular(n)) n->contents.is_own = true;
  mark_modified(n);
  n->stat.st_atim = n->stat.st_mtim;
  return n;
}

// It has no name yet.
struct node *make_node(struct node *folder, u32 mode) {
  check_plain(folder->disk);
  struct node *n = new_node(folder->model, &folder->stat, S_ISLNK(mode) ? mode : mode & ~creation_mask);
  if (folder->stat.st_mode & S_ISGID) {
    if (mode & S_ISGID) step_aside(REASON_FILES, 0); // whether the bit stays depends on the version of Linux
    n->stat.st_gid = folder->stat.st_gid;
    if (is_folder(n)) n->stat.st_mode |= S_ISGID;
  }
  if (is_folder(n)) {
    n->stat.st_size = is_on_tmpfs(n) ? 2 * TMPFS_ENTRY_SIZE : PAGE_SIZE;
    n->stat.st_blocks = is_on_tmpfs(n) ? 0 : PAGE_SIZE / SECTOR_SIZE;
  }
  return n;
}

// A real one serves as the model of them all.
struct node *make_memory_file(void) {
  static struct on_disk model;
  static struct mount mount;
  static struct stat like;
  if (!model.mount) {
    i64 real = sys(memfd_create, "sieverw", MFD_CLOEXEC);
    if (failed(real)) step_aside(REASON_LIMIT, SYS_memfd_create);
    sys(fstat, real, &like);
    sys(fstatfs, real, &mount.statfs);
    sys(statx, real, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_MNT_ID, &model.statx);
    sys(close, real);
    mount.id = model.statx.stx_mnt_id;
    mount.largest_offset = INT64_MAX;
    model.mount = &mount;
  }
  return new_node(&model, &like, like.st_mode);
}

// change is 1 or -1. A folder has a link from its own dot, and one from the two dots of each folder in it.
static void count_name(struct node *folder, struct node *n, int change) {
  mark_modified(folder);
  mark_changed(n);
  added_names += change;
  if (is_on_tmpfs(folder)) folder->stat.st_size += change * TMPFS_ENTRY_SIZE;
  if (!is_folder(n)) {
    n->stat.st_nlink += change;
    return;
  }
  bool counts_folders = folder->stat.st_nlink > 1; // btrfs does not
  if (counts_folders) folder->stat.st_nlink += change;
  if (change > 0 && is_removed(n)) n->stat.st_nlink = counts_folders ? 2 : 1;
}

void add_name(struct node *folder, struct name name, struct node *n) {
  list_disk(folder);
  set_entry(folder, name, n);
  count_name(folder, n, 1);
}

// The node may get another name, so it stays as it is until it is retired.
void remove_name(struct node *folder, struct name name, struct node *n) {
  list_disk(folder);
  set_entry(folder, name, NULL);
  count_name(folder, n, -1);
  real_name_is_gone |= n->disk != NULL;
}

// The node has lost a name for good.
void retire(struct node *n) {
  if (is_folder(n)) {
    n->stat.st_nlink = 0;
    if (!is_on_tmpfs(n)) n->stat.st_size = 0;
  }
  drop_if_unused(n);
}

void drop_if_unused(struct node *n) {
  if (is_regular(n) && !n->disk && is_removed(n) && !n->open_count) drop_contents(n);
}

bool is_empty(struct node *folder) {
  list_disk(folder);
  for (const struct entry *e = next_entry(folder, NULL); e; e = next_entry(folder, e))
    if (is_present(e)) return false;
  return true;
}

void stat_node(struct node *n, struct stat *s) {
  copy(s, &n->stat, sizeof *s);
  if (!is_regular(n)) return;
  s->st_size = file_size(n);
  s->st_blocks = blocks_of(n);
}
