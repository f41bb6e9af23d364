// signalfd: pending signals, as records to read.
#include "events.h"

#include <sys/signalfd.h>

struct signal_file {
  struct file file;
  signal_set wanted;
  signal_set seen; // those of them that were pending when it was last asked
};

static i64 signals_ready(struct file *f, u16 events) {
  struct signal_file *s = (struct signal_file *)f;
  signal_set pending = pending_signals() & s->wanted, fresh = pending & ~s->seen;
  s->seen = pending;
  if (fresh) notify(f, ANY_EVENT);
  return pending ? events & POLLIN : 0;
}

// Only a signal that a process or a timer has sent can be pending here.
static void describe_signal(const siginfo_t *info, struct signalfd_siginfo *record) {
  zero(record, sizeof *record);
  record->ssi_signo = info->si_signo;
  record->ssi_errno = info->si_errno;
  record->ssi_code = info->si_code;
  if (info->si_code == SI_TIMER) {
    record->ssi_tid = info->si_timerid;
    record->ssi_overrun = info->si_overrun;
  } else {
    record->ssi_pid = info->si_pid;
    record->ssi_uid = info->si_uid;
  }
  if (info->si_code >= 0) return;
  record->ssi_ptr = (u64)info->si_ptr;
  record->ssi_int = info->si_int;
}

static i64 signals_read(struct file *f, const struct transfer *t) {
  struct signal_file *s = (struct signal_file *)f;
  struct signalfd_siginfo record;
  i64 error = check_record_transfer(t, sizeof record);
  if (error) return error;
  i64 done = 0;
  siginfo_t info;
  while (t->size - done >= sizeof record && take_signal(s->wanted, &info)) {
    s->seen &= ~signal_bit(info.si_signo);
    describe_signal(&info, &record);
    if (scatter(t, done, &record, sizeof record) < sizeof record) return done ?: -EFAULT;
    done += sizeof record;
  }
  return done ?: would_block(f);
}

static void signals_close(struct file *f) { return_block(f, sizeof(struct signal_file)); }

static const struct file_ops signal_ops = {
    ANONYMOUS_OPS,
    .is_unprompted = true,
    .read = signals_read,
    .ioctl = refuse_ioctl,
    .ready = signals_ready,
    .close = signals_close,
};

static i64 set_signal_file(const struct call *c, u32 flags) {
  signal_set wanted;
  if (c->arg[2] != sizeof wanted) return -EINVAL;
  if (copy_in(&wanted, c->arg[1], sizeof wanted)) return -EFAULT;
  if (flags & ~CREATION_FLAGS) return -EINVAL;
  i64 fd = (i32)c->arg[0];
  if (fd == -1) fd = open_anonymous(&signal_ops, sizeof(struct signal_file), flags);
  else if (!usable_file_of(fd)) return -EBADF;
  if (failed(fd)) return fd;
  struct signal_file *s = (struct signal_file *)file_of(fd);
  if (s->file.ops != &signal_ops) return -EINVAL;
  s->wanted = wanted & ~(signal_bit(SIGKILL) | signal_bit(SIGSTOP));
  s->seen = 0;
  return fd;
}

i64 sys_signalfd(const struct call *c) { return set_signal_file(c, 0); }
i64 sys_signalfd4(const struct call *c) { return set_signal_file(c, c->arg[3]); }
