// Reads short files, and lists and empties folders. Emptying follows no link.
#include "base.h"

enum { MAX_DEPTH = 24, LISTING_SIZE = 1024 }; // each level has a listing on the stack

i64 read_short_file(i64 folder, const char *name, char *text, u64 room) {
  i64 file = sys(openat, folder, name, O_RDONLY | O_CLOEXEC);
  i64 size = failed(file) ? file : sys(read, file, text, room - 1);
  if (!failed(file)) sys(close, file);
  text[failed(size) ? 0 : size] = 0;
  return size;
}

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
  bool *is_clean;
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

static bool descend(i64 folder, const char *name, const struct walk *outer, const char *kept) {
  struct walk inner = {kept, outer->depth + 1, outer->is_clean};
  return inner.depth <= MAX_DEPTH && walk_folder(folder, name, &inner);
}

// Linux says EBUSY, not ENOTEMPTY, of a folder on which something is mounted, so that is never entered.
static i64 remove_entry(i64 folder, const char *name, const struct walk *walk) {
  i64 error = sys(unlinkat, folder, name, 0);
  if (error != -EISDIR) return error;
  error = sys(unlinkat, folder, name, AT_REMOVEDIR);
  if (error != -ENOTEMPTY && error != -EEXIST) return error;
  descend(folder, name, walk, "");
  return sys(unlinkat, folder, name, AT_REMOVEDIR);
}

static void visit_entry(i64 folder, const char *name, void *context) {
  const struct walk *walk = context;
  const char *rest = after_prefix(walk->kept, name);
  if (rest && (!*rest || (*rest == '/' && descend(folder, name, walk, rest + 1)))) return;
  i64 error = remove_entry(folder, name, walk);
  if (error == -ENOTEMPTY || error == -EEXIST) *walk->is_clean = false;
}

bool empty_folder(const char *folder, const char *kept) {
  bool is_clean = true;
  walk_folder(AT_FDCWD, folder, &(struct walk){kept, 0, &is_clean});
  return is_clean;
}
