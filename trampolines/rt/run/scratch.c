// The run's files on disk: the input, and the folders in which no run may find what another left.
#include "run.h"

static const char *const input_path = (const char *)setup.input_path;
static const char *const scratch = (const char *)setup.folder;
static const char *const temporary = (const char *)setup.temporary;

// Returns "" if the input lies elsewhere.
static const char *input_in_scratch(void) {
  const char *rest = after_prefix(input_path, scratch);
  return rest && *rest == '/' ? rest + 1 : "";
}

bool empty_scratch(void) {
  bool emptied = empty_folder(scratch, input_in_scratch());
  return empty_folder(temporary, "") && emptied;
}

static i64 open_part(const char *path) { return sys(open, path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK, 0644); }

// A run may have put a file of its own in the input's place, or given the input another name elsewhere.
static bool is_as_first(i64 fd) {
  static u32 first_mode;
  struct stat s;
  if (!*input_in_scratch() || failed(sys(fstat, fd, &s))) return true;
  if (!first_mode) first_mode = s.st_mode;
  return s.st_mode == first_mode && s.st_nlink == 1;
}

static void make_folders_for(const char *path) {
  const char *below = after_prefix(path, scratch);
  if (!below || *below != '/') return;
  char folder[MAX_PATH];
  copy(folder, path, sizeof folder);
  for (const char *at = below + 1; *at; at++) {
    if (*at != '/') continue;
    folder[at - path] = 0;
    sys(mkdir, folder, 0755);
    folder[at - path] = '/';
  }
}

// A run may have removed the input's folders, or put something else in its place.
static void clear_way(void) {
  if (*input_in_scratch()) empty_folder(scratch, "");
  else sys(unlink, input_path);
  make_folders_for(input_path);
}

// It closes the file. Truncating after the write, not before, spares the file system a flush.
static i64 fill(i64 fd, const struct input *part) {
  if (failed(fd)) return fd;
  i64 written = sys(write, fd, part->bytes, part->size);
  sys(ftruncate, fd, part->size);
  sys(close, fd);
  if (failed(written)) return written;
  return written == part->size ? 0 : -ENOSPC;
}

i64 write_input(void) {
  i64 fd = open_part(input_path);
  if (failed(fd) || !is_as_first(fd)) {
    if (!failed(fd)) sys(close, fd);
    clear_way();
    fd = open_part(input_path);
  }
  i64 error = fill(fd, &input);
  for (u32 i = 0; !error && i < setup.channel.file_count; i++) {
    const char *path = (const char *)setup.channel.files[i];
    make_folders_for(path);
    error = fill(open_part(path), file_part(i));
  }
  return error;
}
