// The input as a pipe on standard input. All of it has been written, and the writer has gone.
#include "events.h"

#include <sys/ioctl.h>

static RESTORED u32 taken;

// As from any pipe, a page that meets a fault stays where it is.
static i64 piped_read(struct file *f, const struct transfer *t) {
  (void)f;
  u64 wanted = MIN(MIN(t->size, MAX_PIPE_SIZE), input.size - taken);
  u64 copied = scatter(t, 0, input.bytes + taken, wanted);
  if (copied < wanted) copied = MAX(page_down(taken + copied), taken) - taken;
  taken += copied;
  if (copied) input_uses++;
  return copied || !wanted ? (i64)copied : -EFAULT;
}

static i64 piped_write(struct file *f, const struct transfer *t) {
  (void)f;
  step_aside(REASON_INPUT, t->call->number);
}

static i64 piped_stat(struct file *f, struct stat *s) {
  (void)f;
  stat_like(PIPE_MODEL, 0, s);
  return 0;
}

static i64 piped_ioctl(struct file *f, const struct call *c) {
  (void)f;
  if ((u32)c->arg[1] != FIONREAD) return -ENOTTY;
  int left = MIN(input.size - taken, MAX_PIPE_SIZE);
  return copy_out(c->arg[2], &left, sizeof left);
}

static i64 piped_command(struct file *f, const struct call *c) {
  (void)f;
  if ((u32)c->arg[1] != F_GETPIPE_SZ || starting_up) step_aside(REASON_INPUT, c->number);
  u32 size = PIPE_SIZE;
  while (size < MIN(input.size, MAX_PIPE_SIZE)) size *= 2;
  return size;
}

static i64 piped_ready(struct file *f, u16 events) {
  (void)f;
  return POLLHUP | (taken < input.size ? events & READABLE : 0);
}

static i64 piped_lend(struct file *f, enum effect effect, u64 number) {
  (void)f;
  return lend_model(PIPE_MODEL, effect, number);
}

const struct file_ops piped_input_ops = {
    .is_input = true,
    .notifies = true,
    .read = piped_read,
    .write = piped_write,
    .stat = piped_stat,
    .ioctl = piped_ioctl,
    .set_flags = keep_flags,
    .command = piped_command,
    .ready = piped_ready,
    .lend = piped_lend,
};

// Whether a file is ready says nothing of its bytes. Whether a pipe is does.
bool has_no_piped_input(const struct call *c) {
  (void)c;
  return !setup.piped_stdin;
}
