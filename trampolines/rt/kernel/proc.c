// Tells apart the paths in /proc that lead to what only this kernel knows.
#include "paths.h"

static bool ends_name(const char *text) { return !*text || *text == '/'; }

// Returns what follows a whole name at the start of a path, or NULL.
static char *after_name(char *path, const char *name) {
  char *rest = (char *)after_prefix(path, name);
  return rest && ends_name(rest) ? rest : NULL;
}

// The same for a number, which has no zeros before it.
static char *after_number(char *path, u64 *number) {
  enum { MOST_DIGITS = 9 };
  char *rest = (char *)read_decimal(path, number);
  bool is_plain = rest > path && rest - path <= MOST_DIGITS && (path[0] != '0' || rest == path + 1);
  return is_plain && ends_name(rest) ? rest : NULL;
}

// Says whether the real kernel could get by way of this path to descriptors or files, which it does not have right.
static bool may_lead_back(char *path) {
  static const char *const names[] = {".", "..", "fd", "fdinfo", "map_files", "cwd", "root"};
  for (char *at = path; *at; at++) {
    if (at > path && at[-1] != '/') continue;
    for (u64 i = 0; i < LENGTH(names); i++)
      if (after_name(at, names[i])) return true;
  }
  return false;
}

// These are the same for the real process as for the program. The others are so only during start-up.
static bool is_unchanged(const char *name) {
  static const char *const names[] = {"", "exe", "cmdline", "environ", "auxv", "comm", "cgroup", "limits", "mounts", "mountinfo"};
  for (u64 i = 0; i < LENGTH(names); i++)
    if (same_text(name, names[i])) return true;
  return false;
}

static enum proc_name classify_descriptor(char *path, char **rest, u64 *fd) {
  *rest = *path ? after_number(path, fd) : path;
  if (!*rest) step_aside(REASON_PROC, 0);
  return *path ? OWN_DESCRIPTOR : OWN_DESCRIPTORS;
}

static enum proc_name classify_own(char *path, char **rest, u64 *fd) {
  char *descriptors = after_name(path, "fd"), *folder = after_name(path, "cwd"), *root = after_name(path, "root");
  if (descriptors) return classify_descriptor(after_slashes(descriptors), rest, fd);
  if (folder || root) {
    *rest = folder ?: root;
    return folder ? OWN_FOLDER : OWN_ROOT;
  }
  if (may_lead_back(path) || !(starting_up || is_unchanged(path))) step_aside(REASON_PROC, 0);
  return OTHER_IN_PROC;
}

enum proc_name classify_in_proc(char **rest, u64 *fd) {
  u64 id;
  char *numbered = after_number(*rest, &id);
  char *own = numbered && id == process_id ? numbered : after_name(*rest, "self") ?: after_name(*rest, "thread-self");
  if (own) return classify_own(after_slashes(own), rest, fd);
  if (may_lead_back(*rest)) step_aside(REASON_PROC, 0);
  return OTHER_IN_PROC;
}
