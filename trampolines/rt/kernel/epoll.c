// epoll. A set is a file, and can be watched by another.
#include "events.h"

#include <sys/epoll.h>

enum {
  MAX_EVENTS = INT32_MAX / sizeof(struct epoll_event),
  MAX_NESTING = 2, // Linux allows a little more, by rules that differ among its versions
};
static const u32 modes = EPOLLET | EPOLLONESHOT | EPOLLEXCLUSIVE | EPOLLWAKEUP;
static const u32 with_exclusive = EPOLLIN | EPOLLOUT | ALWAYS_POLLED | EPOLLET | EPOLLEXCLUSIVE | EPOLLWAKEUP;

static const struct file_ops set_ops;

static struct watch_set *as_set(struct file *f) { return f->ops == &set_ops ? (struct watch_set *)f : NULL; }
static struct watch *first_ready(struct ring *ready) { return MEMBER_OF(ready->next, struct watch, in_ready); }
static u32 events_of(const struct watch *w) { return w->file->ops->ready(w->file, w->events) & w->events; }

// Such a file notifies, and says when to try again, only when it is asked.
static void ask_unprompted(struct watch_set *set) {
  if (!set->unprompted) return;
  for (struct ring *r = set->watches.next; r != &set->watches; r = r->next) {
    struct watch *w = MEMBER_OF(r, struct watch, in_set);
    if (w->file->ops->is_unprompted && w->events & POLLIN) events_of(w);
  }
}

static i64 set_ready(struct file *f, u16 events) {
  struct watch_set *set = as_set(f);
  ask_unprompted(set);
  while (!is_alone(&set->ready)) {
    if (events_of(first_ready(&set->ready))) return events & READABLE;
    leave_ring(set->ready.next);
  }
  return 0;
}

static i64 set_ioctl(struct file *f, const struct call *c) {
  (void)f;
  step_aside(REASON_SYSCALL, c->number); // the error depends on the version of Linux
}

static void set_close(struct file *f) {
  struct watch_set *set = as_set(f);
  while (!is_alone(&set->watches)) remove_watch(MEMBER_OF(set->watches.next, struct watch, in_set));
  return_block(set, sizeof *set);
}

static const struct file_ops set_ops = {
    ANONYMOUS_OPS,
    .is_unprompted = true, // it may hold a timer
    .ioctl = set_ioctl,
    .ready = set_ready,
    .close = set_close,
};

static i64 create_set(u32 flags) {
  if (flags & ~O_CLOEXEC) return -EINVAL;
  i64 fd = open_anonymous(&set_ops, sizeof(struct watch_set), flags);
  if (failed(fd)) return fd;
  struct watch_set *set = as_set(file_of(fd));
  clear_ring(&set->watches);
  clear_ring(&set->ready);
  return fd;
}

i64 sys_epoll_create(const struct call *c) { return (i32)c->arg[0] > 0 ? create_set(0) : -EINVAL; }
i64 sys_epoll_create1(const struct call *c) { return create_set(c->arg[0]); }

// Linux refuses a file that is always ready. Any other real file would have events that are not ours to see.
static bool can_be_watched(struct file *f) {
  if (f->ops->notifies) return true;
  if (f->ops->ready == always_ready) return false;
  i64 real = f->ops->lend(f, LOOKS, SYS_epoll_ctl), set = sys(epoll_create1, 0);
  i64 error = sys(epoll_ctl, set, EPOLL_CTL_ADD, real, &(struct epoll_event){0});
  sys(close, set);
  if (error != -EPERM) step_aside(REASON_STREAM, SYS_epoll_ctl);
  return false;
}

static bool is_inside(const struct file *inner, const struct file *outer) {
  for (const struct watch *w = inner->watches; w; w = w->next_of_file)
    if (&w->set->file == outer || is_inside(&w->set->file, outer)) return true;
  return false;
}

static u32 sets_above(const struct file *f) {
  u32 most = 0;
  for (const struct watch *w = f->watches; w; w = w->next_of_file) {
    u32 above = 1 + sets_above(&w->set->file);
    most = MAX(most, above);
  }
  return most;
}

// Counts the file itself, if it is a set.
static u32 sets_below(struct file *f) {
  struct watch_set *set = as_set(f);
  if (!set) return 0;
  u32 most = 0;
  for (struct ring *r = set->watches.next; r != &set->watches; r = r->next) {
    u32 below = sets_below(MEMBER_OF(r, struct watch, in_set)->file);
    most = MAX(most, below);
  }
  return 1 + most;
}

static struct watch *find_watch(const struct watch_set *set, const struct file *f, u32 fd) {
  struct watch *w = f->watches;
  while (w && (w->set != set || w->fd != fd)) w = w->next_of_file;
  return w;
}

static i64 arm(struct watch *w, const struct epoll_event *wanted) {
  w->events = wanted->events | ALWAYS_POLLED;
  w->data = wanted->data.u64;
  if (!events_of(w) || !is_alone(&w->in_ready)) return 0;
  mark_ready(w, run_time());
  notify(&w->set->file, POLLIN);
  return 0;
}

static i64 add(struct watch_set *set, struct file *f, u32 fd, const struct epoll_event *wanted) {
  if (wanted->events & EPOLLEXCLUSIVE && (as_set(f) || wanted->events & ~with_exclusive)) return -EINVAL;
  if (is_inside(&set->file, f)) return -ELOOP;
  if (sets_above(&set->file) + sets_below(f) > MAX_NESTING) step_aside(REASON_LIMIT, SYS_epoll_ctl);
  if (find_watch(set, f, fd)) return -EEXIST;
  f->ops->ready(f, 0); // what has happened to it so far is no edge
  return arm(add_watch(set, f, fd), wanted);
}

i64 sys_epoll_ctl(const struct call *c) {
  u32 operation = c->arg[1], fd = c->arg[2];
  struct epoll_event wanted = {0};
  if (operation != EPOLL_CTL_DEL && copy_in(&wanted, c->arg[3], sizeof wanted)) return -EFAULT;
  struct file *holder = usable_file_of(c->arg[0]), *f = usable_file_of(fd);
  if (!holder || !f) return -EBADF;
  if (!can_be_watched(f)) return -EPERM;
  struct watch_set *set = as_set(holder);
  if (!set || holder == f) return -EINVAL;
  struct watch *w = find_watch(set, f, fd);
  switch (operation) {
  case EPOLL_CTL_ADD: return add(set, f, fd, &wanted);
  case EPOLL_CTL_MOD:
    if (wanted.events & EPOLLEXCLUSIVE || (w && w->events & EPOLLEXCLUSIVE)) return -EINVAL;
    return w ? arm(w, &wanted) : -ENOENT;
  case EPOLL_CTL_DEL:
    if (!w) return -ENOENT;
    remove_watch(w);
    return 0;
  }
  return -EINVAL;
}

// A file that is reported by its level goes to the end of the list, where the next call looks at it again.
static i64 report(struct watch_set *set, u64 to, u32 room) {
  ask_unprompted(set);
  i64 count = 0;
  const struct ring *last = set->ready.previous;
  for (bool more = !is_alone(&set->ready); more && count < room;) {
    struct watch *w = first_ready(&set->ready);
    more = &w->in_ready != last;
    struct epoll_event event = {events_of(w), {.u64 = w->data}};
    if (event.events && copy_out(to + count * sizeof event, &event, sizeof event)) return count ?: -EFAULT;
    leave_ring(&w->in_ready);
    if (!event.events) continue;
    count++;
    if (w->events & EPOLLONESHOT) w->events &= modes;
    else if (!(w->events & EPOLLET)) mark_ready(w, run_time());
  }
  return count;
}

static i64 wait_for_events(const struct call *c, u64 span) {
  struct file *f = usable_file_of(c->arg[0]);
  u32 room = c->arg[2];
  if (!f) return -EBADF;
  if (!room || room > MAX_EVENTS) return -EINVAL;
  if (!is_user_range(c->arg[1], room * sizeof(struct epoll_event))) return -EFAULT;
  if (!as_set(f)) return -EINVAL;
  i64 count = report(as_set(f), c->arg[1], room);
  return count || !span ? count : wait_up_to(span);
}

static i64 wait_masked(const struct call *c, u64 span) {
  i64 error = wait_with_mask(c->arg[4], c->arg[5]);
  return error ?: wait_for_events(c, span);
}

i64 sys_epoll_wait(const struct call *c) { return wait_for_events(c, span_of_millis(c->arg[3])); }
i64 sys_epoll_pwait(const struct call *c) { return wait_masked(c, span_of_millis(c->arg[3])); }

i64 sys_epoll_pwait2(const struct call *c) {
  u64 span = FOR_EVER;
  i64 error = c->arg[3] ? read_nanos(c->arg[3], &span) : 0;
  return error ?: wait_masked(c, span);
}
