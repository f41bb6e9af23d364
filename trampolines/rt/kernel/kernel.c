// Hands each system call to its handler. Until the process is adopted, most calls are made for real.
#include "file.h"

static bool adopted;

void start_kernel(void) {
  note_process_id();
  find_input();
  find_sink();
  adopt_signals();
}

void adopt_process(void) {
  if (!scratch_is_empty()) step_aside(REASON_FILES, 0);
  adopt_descriptors();
  remember_folder();
  hold_input();
  adopted = true;
}

static bool names_input(const struct call *c, u32 index) {
  switch (c->row->args[index]) {
  case FD:
  case FOLDER: return setup.uses_stdin && (u32)c->arg[index] == 0;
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
  if (c->row->effect == LOOKS || (c->row->only_looks && c->row->only_looks(c))) return false;
  for (u32 i = 0; i < LENGTH(c->arg); i++)
    if (names_input(c, i)) return true;
  return false;
}

i64 emulate(struct call *c) {
  c->row = row_of(c->number);
  if (!adopted && !c->row->from_start) return pass(c);
  if (!c->row->handler) step_aside(REASON_SYSCALL, c->number);
  for (;;) {
    i64 result = c->row->handler(c);
    if (result != NOT_YET) return result;
    pass_time(c);
  }
}
