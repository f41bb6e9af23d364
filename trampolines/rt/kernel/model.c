// Real files that stand for all of their kind. Each is made when it is first needed, and outlasts the run.
#include "events.h"

#include <sys/socket.h>

static struct {
  bool made;
  i64 real;
  struct stat stat;
} models[ANONYMOUS_MODEL + 1];
static RESTORED u32 serials;

static i64 make_model(enum model kind) {
  int ends[2];
  if (kind == ANONYMOUS_MODEL) return sys(eventfd2, 0, O_CLOEXEC);
  i64 error = kind == PIPE_MODEL ? sys(pipe2, ends, O_CLOEXEC) : sys(socketpair, AF_UNIX, SOCK_STREAM | O_CLOEXEC, 0, ends);
  if (error) return error;
  sys(close, ends[1]);
  return ends[0];
}

i64 model_of(enum model kind) {
  if (models[kind].made) return models[kind].real;
  i64 real = make_model(kind);
  if (failed(real)) step_aside(REASON_LIMIT, 0);
  sys(fstat, real, &models[kind].stat);
  models[kind].real = real;
  models[kind].made = true;
  return real;
}

void stat_like(enum model kind, u32 serial, struct stat *s) {
  model_of(kind);
  copy(s, &models[kind].stat, sizeof *s);
  s->st_ino += serial;
}

u32 next_serial(void) { return ++serials; }

i64 lend_model(enum model kind, enum effect effect, u64 number) {
  if (effect != LOOKS) step_aside(REASON_SYSCALL, number);
  return model_of(kind);
}
