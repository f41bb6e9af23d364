// Hands each system call to its handler. Files are this kernel's from the start, and memory from the snapshot.
#include "events.h"
#include "paths.h"
#include "process.h"

void start_kernel(void) {
  note_process_id();
  adopt_identity();
  adopt_limits();
  adopt_settings();
  start_file_clock();
  adopt_folders();
  find_input();
  find_output_folders();
  adopt_descriptors();
  adopt_threads();
}

void adopt_process(void) {
  inherit_files();
  starting_up = false;
}

void conclude_files(void) {
  if (input_uses) run->facts |= FACT_READ;
  report_output();
  uncover_shared_files();
}

static bool is_part(const struct node *n) { return n && n->part; }
static bool is_input_file(const struct file *f) { return f && (f->ops->is_input || is_part(f->node)); }

static bool leads_to_input(u64 folder, u64 addr) {
  struct path p;
  return !find_name(&p, folder, addr, FOLLOW) && (is_part(p.node) || is_input_file(p.file));
}

static bool names_input(const struct call *c, u32 index) {
  switch (c->row->args[index]) {
  case FD:
  case FOLDER: return is_input_file(file_of(c->arg[index]));
  case PATH: {
    bool has_folder = index && c->row->args[index - 1] == FOLDER;
    return leads_to_input(has_folder ? c->arg[index - 1] : (u64)AT_FDCWD, c->arg[index]);
  }
  }
  return false;
}

// A register that the call does not use may hold such an address too. The snapshot is then only a little early.
static bool names_word(const struct call *c) {
  for (u32 i = 0; i < LENGTH(c->arg); i++)
    if (is_word(c->arg[i])) return true;
  return false;
}

// Says whether what a call of start-up does may depend on the input.
bool touches_input(struct call *c) {
  c->row = row_of(c->number);
  if (polls_piped_input(c) || names_word(c)) return true;
  if (c->row->effect == LOOKS || (c->row->only_looks && c->row->only_looks(c))) return false;
  for (u32 i = 0; i < LENGTH(c->arg); i++)
    if (names_input(c, i)) return true;
  return false;
}

i64 emulate(struct call *c) {
  if (tried_fork) watch_parent(c);
  c->row = row_of(c->number);
  if (starting_up && !c->row->from_start && is_real_at_start(c->number)) return pass(c);
  if (!c->row->handler) step_aside(REASON_SYSCALL, c->number);
  return carry_out(c);
}
