// Lists and empties folders. Links are never followed.
#include "base.h"

enum { MAX_DEPTH = 24, LISTING_SIZE = 1024 }; // each level has a listing on the stack

void each_entry(i64 folder, void (*visit)(i64 folder, const char *name, void *), void *context) {
  u8 listing[LISTING_SIZE] __attribute__((aligned(8)));
  for (;;) {
    i64 size = sys(getdents64, folder, listing, sizeof listing);
    if (size <= 0) return;
    for (i64 at = 0; at < size;) {
      const struct folder_entry *entry = (void *)(listing + at);
      if (!same_text(entry->name, ".") && !same_text(entry->name, "..")) visit(folder, entry->name, context);
      at += entry->size;
    }
  }
}

struct walk {
  const char *kept; // a path from the folder, or ""
  int depth;
  bool only_looks, found;
};

static void visit_entry(i64 folder, const char *name, void *context);

// Returns whether there was a folder.
static bool walk_folder(i64 parent, const char *name, struct walk *walk) {
  i64 folder = sys(openat, parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  if (failed(folder)) return false;
  each_entry(folder, visit_entry, walk);
  sys(close, folder);
  return true;
}

static bool descend(i64 folder, const char *name, struct walk *outer, const char *kept) {
  struct walk inner = {.kept = kept, .depth = outer->depth + 1, .only_looks = outer->only_looks};
  bool entered = inner.depth <= MAX_DEPTH && walk_folder(folder, name, &inner);
  outer->found |= inner.found;
  return entered;
}

// The sandbox makes its mount points with no permissions.
static bool is_mount_point(i64 folder, const char *name) {
  struct stat s;
  return !failed(sys(newfstatat, folder, name, &s, AT_SYMLINK_NOFOLLOW)) && !(s.st_mode & ACCESSPERMS);
}

// Linux says EBUSY, not ENOTEMPTY, of a folder on which something is mounted, so that is never entered.
static void remove_entry(i64 folder, const char *name, struct walk *walk) {
  if (sys(unlinkat, folder, name, 0) != -EISDIR) return;
  i64 error = sys(unlinkat, folder, name, AT_REMOVEDIR);
  if (error != -ENOTEMPTY && error != -EEXIST) return;
  descend(folder, name, walk, "");
  sys(unlinkat, folder, name, AT_REMOVEDIR);
}

static void visit_entry(i64 folder, const char *name, void *context) {
  struct walk *walk = context;
  const char *rest = after_prefix(walk->kept, name);
  if (rest && (!*rest || (*rest == '/' && descend(folder, name, walk, rest + 1)))) return;
  if (walk->only_looks) walk->found |= !is_mount_point(folder, name);
  else remove_entry(folder, name, walk);
}

bool holds_anything(const char *folder, const char *kept) {
  struct walk walk = {.kept = kept, .only_looks = true};
  walk_folder(AT_FDCWD, folder, &walk);
  return walk.found;
}

void empty_folder(const char *folder, const char *kept) { walk_folder(AT_FDCWD, folder, &(struct walk){.kept = kept}); }
