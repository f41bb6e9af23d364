// Finds the file that a path names.
#pragma once
#include "node.h"

enum reached {
  IN_TREE,     // node, which is NULL if only the last name is missing
  OPEN_FILE,   // file, and its node if it has one: by AT_EMPTY_PATH, or through /proc/self/fd
  MAGIC_LINK,  // a link in /proc/self that was not followed; it leads to file or node
  DESCRIPTORS, // the folder /proc/self/fd
  OUTSIDE,     // something else in /proc, which rest names for the real kernel
};

enum last { PLAIN_NAME, DOT, TWO_DOTS, NO_NAME };

struct path {
  enum reached reached;
  struct node *node;
  struct file *file;
  // In the tree:
  struct node *folder;
  struct name name;
  enum last last;
  bool ends_with_slash;

  char *rest; // of text, in which the target of a link is put before it
  char text[2 * MAX_PATH];
};

// How to take the last name.
enum {
  FOLLOW = 1,
  AS_NAME = 2, // it is to be made or removed, so a slash after it does not make it be followed
  MAY_BE_EMPTY = 4,
};

static inline u32 following(u32 at_flags) {
  return (at_flags & AT_SYMLINK_NOFOLLOW ? 0 : FOLLOW) | (at_flags & AT_EMPTY_PATH ? MAY_BE_EMPTY : 0);
}

static inline char *after_slashes(char *text) {
  while (*text == '/') text++;
  return text;
}

// walk.c
extern struct node *root_folder, *working_folder;
i64 read_path(struct path *p, u64 addr, u32 how);
i64 walk(struct path *p, u64 folder, u32 how);               // folder is a descriptor or AT_FDCWD
i64 find_name(struct path *p, u64 folder, u64 addr, u32 how); // both of those
i64 find_file(struct path *p, u64 folder, u64 addr, u32 how); // the same, and the file must exist
struct node *node_at(const char *path);                       // of a path of ours; NULL if there is none
void find_input(void);
const char *path_of(struct node *n, char buffer[MAX_PATH]);   // NULL if it is too long, or not under the root

// proc.c
enum proc_name { OWN_DESCRIPTOR, OWN_DESCRIPTORS, OWN_FOLDER, OWN_ROOT, OTHER_IN_PROC };
// Takes the rest of a path from /proc. Unless that is OTHER_IN_PROC, it moves past the name that it found.
enum proc_name classify_in_proc(char **rest, u64 *fd);

// output.c
struct node *stream_for(const struct stat *s); // NULL unless that real file keeps standard output or error
void find_output_folders(void);
void report_output(void);

// open.c
syscall_fn sys_open, sys_openat, sys_creat, sys_memfd_create;

// status.c
syscall_fn sys_stat, sys_lstat, sys_fstat, sys_newfstatat, sys_statx, sys_statfs, sys_fstatfs;
syscall_fn sys_access, sys_faccessat, sys_faccessat2, sys_readlink, sys_readlinkat;

// metadata.c
syscall_fn sys_ignored, sys_xattr, sys_lxattr, sys_fxattr;

// names.c
i64 check_making(struct node *folder); // whether a name may be added to it
syscall_fn sys_mkdir, sys_mkdirat, sys_mknod, sys_mknodat, sys_symlink, sys_symlinkat, sys_link, sys_linkat;
syscall_fn sys_unlink, sys_unlinkat, sys_rmdir;
i64 check_removing(struct node *folder, struct node *n);

// rename.c
syscall_fn sys_rename, sys_renameat, sys_renameat2;

// working.c
void adopt_folders(void);
syscall_fn sys_chdir, sys_fchdir, sys_chroot, sys_getcwd, sys_umask;

// sizes.c
syscall_fn sys_truncate, sys_ftruncate, sys_fallocate, sys_fsync, sys_sync, sys_fadvise64;

// copying.c, listing.c, locks.c
syscall_fn sys_sendfile, sys_copy_file_range, sys_getdents64, sys_flock;
