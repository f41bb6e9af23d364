// The run's files on disk: the scratch folder, in which no run may find what another left, and the input.
#include "run.h"

static const char *input_name(void) { return base_name((const char *)setup.input_path); }

bool scratch_is_empty(void) { return !holds_anything((const char *)setup.folder, input_name()); }

void empty_scratch(void) { empty_folder((const char *)setup.folder, input_name()); }

static i64 open_input(void) { return sys(open, setup.input_path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK, 0600); }

// Truncating after the write, not before, spares the file system a flush.
bool write_input(void) {
  i64 fd = open_input();
  if (failed(fd) && !failed(sys(unlink, setup.input_path))) fd = open_input();
  bool whole = sys(write, fd, input.bytes, input.size) == input.size;
  sys(ftruncate, fd, input.size);
  sys(close, fd);
  return whole;
}
