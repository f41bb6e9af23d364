// Knows where Landlock lets the program write. As Landlock does, it tells those places by their inodes.
#include "node.h"

u32 landlock_version(void) {
  enum { ASK_VERSION = 1 };
  static i64 version;
  if (!version) version = sys(landlock_create_ruleset, NULL, 0, ASK_VERSION);
  return failed(version) ? 0 : version;
}

// The node has just been read from the disk. folder is NULL for the root.
void mark_if_allowed(struct node *n, const struct node *folder) {
  static bool seen[MAX_WRITABLE];
  if (setup.writable_count > MAX_WRITABLE) step_aside(REASON_LIMIT, 0);
  bool is_free = !landlock_version() || (folder && folder->is_allowed);
  n->is_allowed = is_free && !is_on_read_only_mount(n);
  for (u32 i = 0; i < setup.writable_count; i++) {
    if (!has_inode(&n->stat, &setup.writable[i])) continue;
    n->is_allowed = true;
    n->disk->is_second_view = seen[i] && is_folder(n);
    seen[i] = true;
  }
}
