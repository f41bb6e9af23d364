// The handler of the calls that their row in the table describes in full.
#include "file.h"

u64 folder_before(const struct call *c, u32 path_index) {
  return path_index && c->row->args[path_index - 1] == FOLDER ? c->arg[path_index - 1] : (u64)AT_FDCWD;
}

static void check_path(const struct call *c, u32 index) {
  u64 folder = folder_before(c, index);
  switch (classify_name(folder, c->arg[index])) {
  case OTHER_NAME: return;
  case EMPTY_NAME:
    if ((i32)folder != AT_FDCWD) real_descriptor(folder, c->row->effect, c->number); // the call may be about that file
    return;
  case INPUT_NAME:
    if (c->row->effect == LOOKS) return;
    step_aside(REASON_INPUT, c->number);
  case LINK_TO_INPUT:
  case PRIVATE_NAME: step_aside(REASON_PROC, c->number);
  }
}

static u64 real_argument(const struct call *c, u32 index) {
  u64 value = c->arg[index];
  u16 kind = c->row->args[index];
  switch (kind) {
  case NUMBER: break;
  case FD: return real_descriptor(value, c->row->effect, c->number);
  case FOLDER: return real_folder(value);
  case PATH: check_path(c, index); break;
  case BUFFER: memory->expose(value, c->arg[index + 1], PROT_WRITE); break;
  default: memory->expose(value, kind - FIRST_OUT, PROT_WRITE);
  }
  return value;
}

i64 forward(const struct call *c) {
  struct call real = {.number = c->number};
  for (u32 i = 0; i < LENGTH(real.arg); i++) real.arg[i] = real_argument(c, i);
  if (c->row->effect == CHANGES) note_changed_files();
  return pass(&real);
}
