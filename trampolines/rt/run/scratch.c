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

bool scratch_is_empty(void) { return !holds_anything(scratch, input_in_scratch()) && !holds_anything(temporary, ""); }

void empty_scratch(void) {
  empty_folder(scratch, input_in_scratch());
  empty_folder(temporary, "");
}

static i64 open_input(void) { return sys(open, input_path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK, 0644); }

// A run may have removed the input's folders, or put something else in its place.
static void clear_way(void) {
  const char *below = input_in_scratch();
  if (*below) empty_folder(scratch, "");
  else sys(unlink, input_path);
  char folder[MAX_PATH];
  copy(folder, input_path, sizeof folder);
  for (const char *at = below; *at; at++) {
    if (*at != '/') continue;
    folder[at - input_path] = 0;
    sys(mkdir, folder, 0755);
    folder[at - input_path] = '/';
  }
}

// Truncating after the write, not before, spares the file system a flush.
i64 write_input(void) {
  i64 fd = open_input();
  if (failed(fd)) {
    clear_way();
    fd = open_input();
  }
  if (failed(fd)) return fd;
  i64 written = sys(write, fd, input.bytes, input.size);
  sys(ftruncate, fd, input.size);
  sys(close, fd);
  if (failed(written)) return written;
  return written == input.size ? 0 : -ENOSPC;
}
