// The handler of the calls that their row in the table describes in full.
#include "file.h"

static u64 real_argument(const struct call *c, u32 index) {
  u64 value = c->arg[index];
  u16 kind = c->row->args[index];
  switch (kind) {
  case NUMBER: break;
  case FD: return real_descriptor(value, c->row->effect, c->number);
  case FOLDER:
  case PATH: step_aside(REASON_SYSCALL, c->number); // the real kernel does not have the program's tree
  case BUFFER: memory->expose(value, c->arg[index + 1], PROT_WRITE); break;
  default: memory->expose(value, kind - FIRST_OUT, PROT_WRITE);
  }
  return value;
}

i64 forward(const struct call *c) {
  struct call real = {.number = c->number};
  for (u32 i = 0; i < LENGTH(real.arg); i++) real.arg[i] = real_argument(c, i);
  return pass(&real);
}
