// inotify, for a program that waits for its files to change. Only the run itself could change them, and if it does
// it steps aside. So the one event is that which tells of the end of a watch.
#include "events.h"
#include "paths.h"

#include <sys/inotify.h>
#include <sys/ioctl.h>

enum { MAX_WATCHERS = 16, MAX_WATCHED = 1024 }; // far below Linux's limits, which count all of a user's processes
static const u32 changes = IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_MOVE | IN_CREATE | IN_DELETE | IN_DELETE_SELF | IN_MOVE_SELF;
static const u32 harmless = IN_ONLYDIR | IN_DONT_FOLLOW | IN_EXCL_UNLINK | IN_MASK_ADD | IN_ONESHOT | IN_UNMOUNT;

struct watched {
  struct ring link;
  const struct node *node;
  i32 id;
};

struct watcher {
  struct file file;
  struct ring active, ended; // the events of those that have ended are still to be read
  i32 last_id, ended_count;
};

static RESTORED u32 watchers, watched_count;

static struct watched *watched_at(struct ring *r) { return MEMBER_OF(r, struct watched, link); }

static void forget(struct watched *w) {
  leave_ring(&w->link);
  return_block(w, sizeof *w);
  watched_count--;
}

static i64 watcher_read(struct file *f, const struct transfer *t) {
  struct watcher *watcher = (struct watcher *)f;
  if (!watcher->ended_count) return check_record_transfer(t, 0) ?: would_block(f);
  i64 done = 0, error = check_record_transfer(t, sizeof(struct inotify_event));
  if (error) return error;
  while (watcher->ended_count && t->size - done >= sizeof(struct inotify_event)) {
    struct inotify_event event = {.wd = watched_at(watcher->ended.next)->id, .mask = IN_IGNORED};
    forget(watched_at(watcher->ended.next));
    watcher->ended_count--;
    if (scatter(t, done, &event, sizeof event) < sizeof event) return -EFAULT;
    done += sizeof event;
  }
  return done;
}

static i64 watcher_ioctl(struct file *f, const struct call *c) {
  if ((u32)c->arg[1] != FIONREAD) return -ENOTTY;
  int size = ((struct watcher *)f)->ended_count * sizeof(struct inotify_event);
  return copy_out(c->arg[2], &size, sizeof size);
}

static i64 watcher_ready(struct file *f, u16 events) { return ((struct watcher *)f)->ended_count ? events & READABLE : 0; }

static void watcher_close(struct file *f) {
  struct watcher *watcher = (struct watcher *)f;
  while (!is_alone(&watcher->active)) forget(watched_at(watcher->active.next));
  while (!is_alone(&watcher->ended)) forget(watched_at(watcher->ended.next));
  return_block(watcher, sizeof *watcher);
  watchers--;
}

static const struct file_ops watcher_ops = {
    ANONYMOUS_OPS,
    .read = watcher_read,
    .ioctl = watcher_ioctl,
    .ready = watcher_ready,
    .close = watcher_close,
};

static i64 create_watcher(u32 flags) {
  if (flags & ~CREATION_FLAGS) return -EINVAL;
  if (watchers == MAX_WATCHERS) step_aside(REASON_LIMIT, SYS_inotify_init1);
  i64 fd = open_anonymous(&watcher_ops, sizeof(struct watcher), flags);
  if (failed(fd)) return fd;
  struct watcher *watcher = (struct watcher *)file_of(fd);
  watcher->file.flags &= ~O_ACCMODE;
  clear_ring(&watcher->active);
  clear_ring(&watcher->ended);
  watchers++;
  return fd;
}

i64 sys_inotify_init(const struct call *c) {
  (void)c;
  return create_watcher(0);
}

i64 sys_inotify_init1(const struct call *c) { return create_watcher(c->arg[0]); }

static i64 find_watcher(u64 fd, struct watcher **watcher) {
  struct file *f = usable_file_of(fd);
  *watcher = (struct watcher *)f;
  if (!f) return -EBADF;
  return f->ops == &watcher_ops ? 0 : -EINVAL;
}

static i32 watch_node(struct watcher *watcher, struct node *n) {
  for (struct ring *r = watcher->active.next; r != &watcher->active; r = r->next)
    if (watched_at(r)->node == n) return watched_at(r)->id;
  if (watched_count == MAX_WATCHED) step_aside(REASON_LIMIT, SYS_inotify_add_watch);
  mark_watched(n);
  struct watched *w = take_raw_block(sizeof *w);
  w->node = n;
  w->id = ++watcher->last_id;
  link_after(&watcher->active, &w->link);
  watched_count++;
  return w->id;
}

i64 sys_inotify_add_watch(const struct call *c) {
  u32 mask = c->arg[2];
  if (!(mask & changes) || mask & ~(changes | harmless)) step_aside(REASON_SYSCALL, c->number);
  struct watcher *watcher;
  struct path p;
  i64 error = find_watcher(c->arg[0], &watcher) ?: find_file(&p, AT_FDCWD, c->arg[1], mask & IN_DONT_FOLLOW ? 0 : FOLLOW);
  if (error) return error;
  if (p.reached != IN_TREE || is_live(p.node)) step_aside(REASON_PROC, c->number);
  if (mask & IN_ONLYDIR && !is_folder(p.node)) return -ENOTDIR;
  if (!is_folder(p.node) && !is_regular(p.node)) step_aside(REASON_SYSCALL, c->number);
  return refusal(p.node, R_OK) ?: watch_node(watcher, p.node);
}

i64 sys_inotify_rm_watch(const struct call *c) {
  struct watcher *watcher;
  i64 error = find_watcher(c->arg[0], &watcher);
  if (error) return error;
  for (struct ring *r = watcher->active.next; r != &watcher->active; r = r->next) {
    if (watched_at(r)->id != (i32)c->arg[1]) continue;
    leave_ring(r);
    link_after(watcher->ended.previous, r);
    watcher->ended_count++;
    notify(&watcher->file, ANY_EVENT);
    return 0;
  }
  return -EINVAL;
}
