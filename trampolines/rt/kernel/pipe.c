// Pipes and FIFOs. As in Linux, a pipe holds a number of pages, each of which may be partly filled.
#include "events.h"

#include <sys/ioctl.h>

struct pipe {
  struct queue queue;
  u32 max_pieces;
  u32 readers, writers;
  u32 reader_opens, writer_opens; // how many there have ever been
  u32 serial;
  struct ring ends;
  // Of a FIFO:
  struct pipe **home;
  struct stat *stat;
};

struct pipe_end {
  struct file file;
  struct pipe *pipe;
  struct ring of_pipe;
  u32 opens_before;   // of the other side, if this end was opened while nobody had that open
  const void *opener; // stands for the thread that is still waiting in open
};

static struct pipe *pipe_of(struct file *f) { return ((struct pipe_end *)f)->pipe; }
static bool is_full(const struct pipe *p) { return p->queue.count >= p->max_pieces; }

static void notify_ends(struct pipe *p, bool (*is_concerned)(const struct file *), u32 events) {
  for (struct ring *r = p->ends.next; r != &p->ends; r = r->next) {
    struct file *f = &MEMBER_OF(r, struct pipe_end, of_pipe)->file;
    if (is_concerned(f)) notify(f, events);
  }
}

static i64 pipe_read(struct file *f, const struct transfer *t) {
  struct pipe *p = pipe_of(f);
  if (!t->size) return 0;
  if (!p->queue.first) return p->writers ? would_block(f) : 0;
  bool was_full = is_full(p);
  u64 done = 0;
  while (done < t->size && p->queue.first) {
    const struct piece *piece = p->queue.first;
    u32 size = MIN(size_of(piece), t->size - done);
    if (scatter(t, done, piece->bytes + piece->start, size) < size) break;
    consume(&p->queue, size);
    done += size;
  }
  if (was_full && !is_full(p)) notify_ends(p, is_writable, WRITABLE);
  return done ? (i64)done : -EFAULT;
}

// Moves what fits, and returns why it stopped: 0 or an error.
// What is beyond whole pages goes first, into the last page if all of it fits there. So a small write is never split.
static i64 fill(struct file *f, const struct transfer *t, u64 *done) {
  struct pipe *p = pipe_of(f);
  if (!p->readers) {
    raise_signal(SIGPIPE);
    return -EPIPE;
  }
  u32 odd = t->size % PAGE_SIZE;
  if (!*done && odd && p->queue.first && p->queue.last->end + odd <= PAGE_SIZE) {
    if (!extend_last_piece(&p->queue, t, odd)) return -EFAULT;
    *done = odd;
  }
  while (*done < t->size) {
    if (is_full(p)) return would_block(f);
    u32 size = MIN(t->size - *done, PAGE_SIZE);
    if (!add_piece(&p->queue, t, *done, size, PAGE_SIZE)) return -EFAULT;
    *done += size;
  }
  return 0;
}

static i64 pipe_write(struct file *f, const struct transfer *t) {
  if (!t->size) return 0;
  u64 *done = call_progress(), before = *done;
  i64 error = fill(f, t, done);
  if (error != NOT_YET || *done != before) notify_ends(pipe_of(f), is_readable, READABLE);
  return error != NOT_YET && *done ? (i64)*done : error;
}

static i64 pipe_ready(struct file *f, u16 events) {
  const struct pipe_end *end = (struct pipe_end *)f;
  const struct pipe *p = end->pipe;
  u16 ready = 0;
  if (is_readable(f) && p->queue.first) ready |= READABLE;
  if (is_readable(f) && !p->writers && p->writer_opens != end->opens_before) ready |= POLLHUP;
  if (is_writable(f) && !is_full(p)) ready |= WRITABLE;
  if (is_writable(f) && !p->readers) ready |= POLLERR;
  return ready & (events | ALWAYS_POLLED);
}

static i64 pipe_stat(struct file *f, struct stat *s) {
  const struct pipe *p = pipe_of(f);
  if (p->stat) copy(s, p->stat, sizeof *s);
  else stat_like(PIPE_MODEL, p->serial, s);
  return 0;
}

static i64 pipe_ioctl(struct file *f, const struct call *c) {
  if ((u32)c->arg[1] != FIONREAD) return -ENOTTY;
  return copy_out(c->arg[2], &pipe_of(f)->queue.size, sizeof(int));
}

static i64 resize(struct pipe *p, u32 size) {
  if (size > MAX_PIPE_SIZE) step_aside(REASON_LIMIT, SYS_fcntl); // that depends on who asks
  u32 pieces = 1;
  while (pieces * PAGE_SIZE < size) pieces *= 2;
  if (pieces < p->queue.count) return -EBUSY;
  p->max_pieces = pieces;
  notify_ends(p, is_writable, ANY_EVENT);
  return pieces * PAGE_SIZE;
}

static i64 pipe_command(struct file *f, const struct call *c) {
  switch ((u32)c->arg[1]) {
  case F_GETPIPE_SZ: return pipe_of(f)->max_pieces * PAGE_SIZE;
  case F_SETPIPE_SZ: return resize(pipe_of(f), c->arg[2]);
  }
  step_aside(REASON_SYSCALL, c->number);
}

static i64 pipe_lend(struct file *f, enum effect effect, u64 number) {
  if (pipe_of(f)->stat) step_aside(REASON_SYSCALL, number);
  return lend_model(PIPE_MODEL, effect, number);
}

static void free_pipe(struct pipe *p) {
  clear_queue(&p->queue);
  if (p->home) {
    *p->home = NULL;
    return_block(p->stat, sizeof *p->stat);
  }
  return_block(p, sizeof *p);
}

static void pipe_close(struct file *f) {
  struct pipe_end *end = (struct pipe_end *)f;
  struct pipe *p = end->pipe;
  p->readers -= is_readable(f);
  p->writers -= is_writable(f);
  leave_ring(&end->of_pipe);
  return_block(end, sizeof *end);
  if (is_alone(&p->ends)) free_pipe(p);
  else if (!p->writers) notify_ends(p, is_readable, ANY_EVENT);
  else if (!p->readers) notify_ends(p, is_writable, ANY_EVENT);
}

static const struct file_ops pipe_ops = {
    .notifies = true,
    .read = pipe_read,
    .write = pipe_write,
    .stat = pipe_stat,
    .ioctl = pipe_ioctl,
    .set_flags = keep_flags,
    .command = pipe_command,
    .ready = pipe_ready,
    .lend = pipe_lend,
    .close = pipe_close,
};

static struct pipe *new_pipe(void) {
  struct pipe *p = take_block(sizeof *p);
  p->max_pieces = PIPE_SIZE / PAGE_SIZE;
  p->serial = next_serial();
  p->reader_opens = p->writer_opens = 1; // so that they differ from any end's count of 0
  clear_ring(&p->ends);
  return p;
}

static struct pipe_end *new_end(struct pipe *p, u32 flags) {
  struct pipe_end *end = new_larger_file(sizeof *end, &pipe_ops, flags);
  const struct file *f = &end->file;
  end->pipe = p;
  link_after(&p->ends, &end->of_pipe);
  p->readers += is_readable(f);
  p->reader_opens += is_readable(f);
  p->writers += is_writable(f);
  p->writer_opens += is_writable(f);
  return end;
}

static i64 make_pipe(u64 to, u32 flags) {
  enum { FOR_NOTIFICATIONS = O_EXCL, RARE = O_DIRECT | FOR_NOTIFICATIONS };
  if (flags & ~(CREATION_FLAGS | RARE)) return -EINVAL;
  if (flags & RARE) step_aside(REASON_SYSCALL, SYS_pipe2);
  int fds[2];
  i64 error = free_pair(fds) ?: copy_out(to, fds, sizeof fds);
  if (error) return error;
  struct pipe *p = new_pipe();
  install(fds[0], &new_end(p, O_RDONLY | (flags & O_NONBLOCK))->file, flags & O_CLOEXEC);
  install(fds[1], &new_end(p, O_WRONLY | (flags & O_NONBLOCK))->file, flags & O_CLOEXEC);
  return 0;
}

i64 sys_pipe(const struct call *c) { return make_pipe(c->arg[0], 0); }
i64 sys_pipe2(const struct call *c) { return make_pipe(c->arg[0], c->arg[1]); }

static u32 opens_of_other_side(const struct pipe_end *end) {
  return is_readable(&end->file) ? end->pipe->writer_opens : end->pipe->reader_opens;
}

// Returns the end that an earlier try of this call has made, or NULL.
static struct pipe_end *end_being_opened(struct pipe *p) {
  for (struct ring *r = p->ends.next; r != &p->ends; r = r->next) {
    struct pipe_end *end = MEMBER_OF(r, struct pipe_end, of_pipe);
    if (end->opener == call_progress()) return end;
  }
  return NULL;
}

static struct pipe_end *begin_opening(struct pipe *p, u32 flags) {
  enum { KEPT = O_ACCMODE | O_APPEND | O_NONBLOCK | O_NOFOLLOW | O_SYNC };
  struct pipe_end *end = new_end(p, (flags & KEPT) | LARGE_FILE);
  if (!p->readers || !p->writers) end->opens_before = opens_of_other_side(end);
  end->opener = call_progress();
  return end;
}

// An end counts as open while it waits for the other side.
i64 open_fifo(struct pipe **home, const struct stat *s, u32 flags) {
  if (flags & (O_DIRECT | O_ASYNC | O_NOATIME)) step_aside(REASON_SYSCALL, SYS_openat);
  if ((flags & O_ACCMODE) == O_ACCMODE) return -EINVAL;
  i64 fd = free_descriptor(0);
  if (failed(fd)) return fd;
  if ((flags & O_ACCMODE) == O_WRONLY && flags & O_NONBLOCK && (!*home || !(*home)->readers)) return -ENXIO;
  if (!*home) {
    *home = new_pipe();
    (*home)->home = home;
    (*home)->stat = copy(take_raw_block(sizeof *s), s, sizeof *s);
  }
  struct pipe_end *end = end_being_opened(*home) ?: begin_opening(*home, flags);
  if (!(flags & O_NONBLOCK) && end->opens_before == opens_of_other_side(end)) {
    if (wait_up_to(FOR_EVER) != NOT_YET) step_aside(REASON_SYSCALL, SYS_openat); // a signal would have to undo the opening
    return NOT_YET;
  }
  end->opener = NULL;
  install(fd, &end->file, flags & O_CLOEXEC);
  return fd;
}
