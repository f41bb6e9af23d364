// The files as the program sees them: a tree of nodes that falls through to the disk.
//
// What has been learnt of the disk lies in a cache that outlives runs. What the program makes lies in the arena.
// A run changes an older node only after will_change, so that it is put back. Nothing is ever written to the disk.
#pragma once
#include "file.h"

#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
  MAX_NAME = 255,
  MAX_FILE_BYTES = 512 << 20, // that the program's files may take together
  MAX_MADE_NAMES = 1 << 16,   // of files, folders and links that it has made and not removed
  SECTOR_SIZE = 512,          // the unit of st_blocks
};

// The versions of Landlock that matter here.
enum {
  LANDLOCK_NO_MOVES = 1, // it lets no file go to another folder
  LANDLOCK_TRUNCATE = 3, // it brought the right to truncate
};

struct name {
  const char *text; // it need not end with a zero
  u32 length;
};

struct mount {
  u64 id;
  struct statfs statfs;
  i64 largest_offset; // to which one can seek; 0 until that is needed
  bool is_live;       // its files change by themselves, as those of /proc and /sys do
};

// A real file, as it was first seen.
struct on_disk {
  const char *path;
  struct mount *mount;
  struct statx statx;
  const char *target;  // of a link
  const u8 *bytes;     // of a regular file, once they have been read
  struct entry *first; // of a folder, once it has been listed
  u32 entry_count;
  u8 answers[(R_OK | W_OK | X_OK) + 1]; // 1 + the error of access, or 0 if it has not been asked
  bool is_listed;
  bool is_plain;       // a folder that is known to pass on no access control list
  bool is_second_view; // of a writable folder that is mounted twice
  bool maps_follow;    // a run has changed the file while it was mapped
  struct node *next_linked;
};

// The bytes of a regular file.
struct contents {
  u64 size;
  const u8 *base; // these show where there is no block
  u64 base_size;
  u32 *blocks;
  u32 capacity, block_count;
  struct shared_file *shared; // once it has been mapped, its bytes are there
  bool is_own;                // it differs from the disk, or from the run's input
  bool is_shown_apart;       // a mapping or a real descriptor shows its bytes, and would not follow a change
};

struct node {
  struct on_disk *disk;        // NULL if the program made it
  const struct on_disk *model; // that, or else the nearest real folder above it
  struct entry *entry;         // its latest name; NULL for the root, and for a file that never had one
  const struct input *part;    // of the input, which it holds at the start of each run; or NULL
  struct stat stat;            // without the size of a regular file
  bool is_allowed;             // Landlock lets the program change it
  bool is_saved;               // it is a real file, and goes back by itself after this run
  bool can_be_linked;          // even with no name
  bool had_links;              // so entry may not be the name by which it was opened
  bool is_watched;             // by inotify, now or earlier
  u32 open_count;              // of one that the program made
  union {
    struct contents contents;
    struct {
      struct entry *first, *last; // those that the program added to a folder
    };
    const char *target;
    struct pipe *pipe;
  };
};

// A name in a folder.
struct entry {
  struct node *folder;
  struct node *node; // NULL if there is no such file, or if it is unread
  struct entry *next_in_bucket, *next_in_folder;
  u64 inode;    // of an unread one
  u32 position; // in the folder's listing, from 1; 0 if it is not in that
  u8 length, type;
  bool is_unread; // the disk has listed it, and no more is known
  char text[];
};

static inline bool is_same_inode(const struct stat *a, const struct stat *b) {
  return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static inline bool has_inode(const struct stat *s, const struct inode *i) {
  return s->st_dev == i->device && s->st_ino == i->number;
}

static inline bool is_folder(const struct node *n) { return S_ISDIR(n->stat.st_mode); }
static inline bool is_regular(const struct node *n) { return S_ISREG(n->stat.st_mode); }
static inline bool is_link(const struct node *n) { return S_ISLNK(n->stat.st_mode); }
static inline bool is_removed(const struct node *n) { return !n->stat.st_nlink; }
static inline bool is_live(const struct node *n) { return n->model->mount->is_live; }
static inline bool is_on_read_only_mount(const struct node *n) { return n->model->mount->statfs.f_flags & ST_RDONLY; }
static inline bool is_present(const struct entry *e) { return e->node || e->is_unread; }
static inline bool on_one_mount(const struct node *a, const struct node *b) { return a->model->mount->id == b->model->mount->id; }
static inline struct node *parent_of(struct node *folder) { return folder->entry ? folder->entry->folder : folder; }
static inline const char *target_of(const struct node *link) { return link->disk ? link->disk->target : link->target; }

// cache.c
void *allocate_lasting(u64 size);    // zeroed memory that outlives runs
u8 *allocate_cached_bytes(u64 size); // the same for the bytes of a file; NULL if there is no room
bool may_keep_absence(u64 size);     // names that do not exist come from inputs, so they have a budget
i64 borrow_real(const struct on_disk *d); // a descriptor for reading, which is valid until the call ends; or an error

// entries.c
struct entry *find_entry(const struct node *folder, struct name name);
struct entry *add_lasting_entry(struct node *folder, struct name name);
void set_entry(struct node *folder, struct name name, struct node *node); // of a folder that has been listed
struct entry *next_entry(const struct node *folder, const struct entry *after); // NULL gives the first
void will_change(struct node *n);

// places.c
u32 landlock_version(void); // 0 where there is none
void mark_if_allowed(struct node *n, const struct node *folder);

// disk.c
struct node *read_root(void);
i64 look_up(struct node *folder, struct name name, struct node **found);
void list_disk(struct node *folder);
bool read_disk(struct node *n);                  // says whether its bytes are in the cache now
i64 disk_refusal(struct on_disk *d, u32 access); // what access gives
i64 largest_offset(const struct node *n);

// permission.c
i64 refusal(struct node *n, u32 access);      // 0, or why the program may not read, write or enter it
i64 real_refusal(struct node *n, u32 access); // the same for its real user
i64 write_refusal(struct node *n);            // Landlock's word counts too
bool is_owner(const struct node *n);

// file_times.c
void start_file_clock(void);
void mark_modified(struct node *n); // these do will_change
void mark_changed(struct node *n);
void mark_watched(struct node *n);
void check_unwatched(const struct node *n); // steps aside if a change to it could be an event of inotify

// blocks.c
enum { NO_BLOCK, ZERO_BLOCK, LOST_BLOCK, FIRST_STORED }; // what a file's table holds
u8 *block_at(u32 block);
u32 new_block(void);
void drop_block(u32 block);
bool is_own_block(u32 block); // it is stored, and is not the snapshot's
void inherit_blocks(void);

// shared_file.c
struct shared_file *new_shared_file(u64 size);
const u8 *read_shared(struct shared_file *s, u64 index); // one block, valid until the next call
void write_shared(struct shared_file *s, u64 offset, const void *bytes, u64 size);
void resize_shared(struct shared_file *s, u64 size);
i64 map_shared(struct shared_file *s, u32 flags, struct mapping *m);
void close_shared(struct shared_file *s);
void inherit_shared_files(void);
void uncover_shared_files(void);

// contents.c
extern struct node *input_node;
u64 file_size(struct node *n);
u64 blocks_of(struct node *n); // as st_blocks counts
const u8 *view_bytes(struct node *n, u64 offset, u64 *size); // of bytes in the file; it may make *size smaller
i64 store_bytes(struct node *n, u64 offset, const struct transfer *t, u64 size); // how many bytes, or -ENOSPC
void resize_file(struct node *n, u64 size);
i64 reserve_range(struct node *n, u64 start, u64 end);
void punch_hole(struct node *n, u64 start, u64 end);
i64 seek_data(struct node *n, u64 offset, bool wants_hole);
i64 map_contents(struct node *n, u32 flags, struct mapping *m);
void show_apart(struct node *n);
void drop_contents(struct node *n);

// nodes.c
extern u32 creation_mask;
extern bool real_name_is_gone; // a name of the disk's has been moved or removed
i64 room_for_name(void); // 0 or -ENOSPC
struct node *make_node(struct node *folder, u32 mode);
struct node *make_memory_file(void);
void add_name(struct node *folder, struct name name, struct node *n);
void remove_name(struct node *folder, struct name name, struct node *n);
void retire(struct node *n);
void drop_if_unused(struct node *n);
bool is_empty(struct node *folder);
void stat_node(struct node *n, struct stat *s);

// locks.c
i64 command_by_node(struct file *f, const struct call *c);
void drop_process_locks(struct file *f);
void drop_file_locks(struct file *f);

// node_file.c
struct file *new_node_file(const struct file_ops *ops, struct node *n, u32 flags);
void close_node_file(struct file *f);
i64 stat_by_node(struct file *f, struct stat *s);
// What all open files that have a node do alike.
#define NODE_OPS                                                                                   \
  .stat = stat_by_node, .set_flags = keep_flags, .command = command_by_node, .lend = lend_nothing, \
  .flush = drop_process_locks, .close = close_node_file

// regular.c, listing.c, devices.c
extern const struct file_ops regular_ops, folder_ops, descriptors_ops;
u64 file_size_limit(void);
i64 check_size(u64 size); // 0, or -EFBIG with its signal
const struct file_ops *device_ops(const struct stat *s); // NULL unless it is emulated
