// Lists and empties folders. Links are never followed.
#include "base.h"

enum { MAX_DEPTH = 16, LISTING_SIZE = 1024 }; // each level has a listing on the stack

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
  const char *but;
  int depth;
  bool found;
};

static void walk_folder(i64 parent, const char *name, void (*visit)(i64, const char *, void *), struct walk *walk) {
  i64 folder = sys(openat, parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  if (failed(folder)) return;
  each_entry(folder, visit, walk);
  sys(close, folder);
}

static void notice_entry(i64 folder, const char *name, void *context) {
  (void)folder;
  struct walk *walk = context;
  walk->found |= !same_text(name, walk->but);
}

static void remove_entry(i64 folder, const char *name, void *context) {
  const struct walk *walk = context;
  if (same_text(name, walk->but) || sys(unlinkat, folder, name, 0) != -EISDIR || walk->depth == MAX_DEPTH) return;
  walk_folder(folder, name, remove_entry, &(struct walk){.but = "", .depth = walk->depth + 1});
  sys(unlinkat, folder, name, AT_REMOVEDIR);
}

bool holds_anything(const char *folder, const char *but) {
  struct walk walk = {.but = but};
  walk_folder(AT_FDCWD, folder, notice_entry, &walk);
  return walk.found;
}

void empty_folder(const char *folder, const char *but) {
  walk_folder(AT_FDCWD, folder, remove_entry, &(struct walk){.but = but});
}
