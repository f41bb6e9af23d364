// Tells which paths lead to the input, and which to what only the real kernel knows.
#include "file.h"

static RESTORED bool left_folder;
static bool bare_name_works; // the input's bare name finds it from the folder in which runs start

void note_folder_change(void) { left_folder = !starting_up; }

static enum name classify_descriptor(u64 fd) {
  const struct file *f = fd <= INT32_MAX ? file_of(fd) : NULL;
  if (f && f->ops == &input_ops) return LINK_TO_INPUT;
  return f && f->real == (i64)fd ? OTHER_NAME : PRIVATE_NAME;
}

// rest follows the name of a folder of descriptors.
static enum name classify_in_descriptors(const char *rest) {
  if (rest[0] != '/') return PRIVATE_NAME;
  u64 fd;
  const char *end = read_decimal(rest + 1, &fd);
  bool plain = end > rest + 1 && end - rest < 10 && !*end && (rest[1] != '0' || !rest[2]);
  return plain ? classify_descriptor(fd) : PRIVATE_NAME;
}

// rest follows "/proc/self".
static enum name classify_in_process(const char *rest) {
  static const char *const unchanged[] = {
      "/exe", "/cwd", "/cmdline", "/environ", "/auxv", "/comm", "/cgroup", "/limits", "/mounts", "/mountinfo",
  };
  for (u64 i = 0; i < LENGTH(unchanged); i++)
    if (same_text(rest, unchanged[i])) return OTHER_NAME;
  const char *descriptor = after_prefix(rest, "/fd");
  if (descriptor) return classify_in_descriptors(descriptor);
  return starting_up ? OTHER_NAME : PRIVATE_NAME;
}

static enum name classify_special(const char *path) {
  static const char *const standard[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr"};
  for (u64 fd = 0; fd < LENGTH(standard); fd++)
    if (same_text(path, standard[fd])) return classify_descriptor(fd);
  const char *rest = after_prefix(path, "/dev/fd");
  if (rest) return classify_in_descriptors(rest);
  const char *process = after_prefix(path, "/proc/");
  if (!process) return OTHER_NAME;
  u64 id;
  rest = read_decimal(process, &id);
  if (id != process_id) rest = after_prefix(process, "self") ?: after_prefix(process, "thread-self");
  return rest ? classify_in_process(rest) : OTHER_NAME;
}

static bool leads_to_input(u64 folder, const char *path) {
  const char *own = (const char *)setup.input_path;
  if (same_text(path, own)) return true;
  if (!same_text(base_name(path), base_name(own))) return false;
  bool bare = path == base_name(path) && (i32)folder == AT_FDCWD && !starting_up && !left_folder;
  if (bare && bare_name_works) return true;
  struct stat named;
  bool found = !failed(sys(newfstatat, real_folder(folder), path, &named, AT_SYMLINK_NOFOLLOW)) &&
               is_input_inode(named.st_dev, named.st_ino);
  bare_name_works |= bare && found;
  return found;
}

// A path that cannot be read is OTHER_NAME: the real kernel gives the right error.
enum name classify_name(u64 folder, u64 addr) {
  char path[MAX_PATH];
  if (!addr) return EMPTY_NAME;
  if (copy_text_in(path, addr, sizeof path)) return OTHER_NAME;
  if (!path[0]) return EMPTY_NAME;
  if (leads_to_input(folder, path)) return INPUT_NAME;
  return path[0] == '/' ? classify_special(path) : OTHER_NAME;
}
