// Hands each system call to its handler. Files are this kernel's from the start, and memory from the snapshot.
#include "events.h"
#include "process.h"

void start_kernel(void) {
  note_process_id();
  adopt_identity();
  adopt_limits();
  adopt_settings();
  find_input();
  find_sink();
  adopt_descriptors();
  hold_input();
  adopt_threads();
}

void adopt_process(void) {
  if (!scratch_is_empty()) step_aside(REASON_FILES, 0);
  inherit_files();
  remember_folder();
  starting_up = false;
}

static bool names_input(const struct call *c, u32 index) {
  switch (c->row->args[index]) {
  case FD:
  case FOLDER: return file_of(c->arg[index]) && file_of(c->arg[index])->ops->is_input;
  case PATH: {
    enum name name = classify_name(folder_before(c, index), c->arg[index]);
    return name == INPUT_NAME || name == LINK_TO_INPUT;
  }
  }
  return false;
}

// Says whether what a call of start-up does may depend on the input.
bool touches_input(struct call *c) {
  c->row = row_of(c->number);
  if (polls_piped_input(c)) return true;
  if (c->row->effect == LOOKS || (c->row->only_looks && c->row->only_looks(c))) return false;
  for (u32 i = 0; i < LENGTH(c->arg); i++)
    if (names_input(c, i)) return true;
  return false;
}

i64 emulate(struct call *c) {
  c->row = row_of(c->number);
  if (starting_up && !c->row->from_start && is_real_at_start(c->number)) return pass(c);
  if (!c->row->handler) step_aside(REASON_SYSCALL, c->number);
  return carry_out(c);
}
