// The times of files. They follow the run's clock, but start from the real time, as those of the disk do.
#include "node.h"
#include "wait.h"

static u64 origin;
static RESTORED bool any_is_watched;

void start_file_clock(void) {
  struct timespec time = {0};
  sys(clock_gettime, CLOCK_REALTIME, &time);
  nanos_from(time, &origin);
}

void mark_watched(struct node *n) {
  will_change(n);
  n->is_watched = any_is_watched = true;
}

void check_unwatched(const struct node *n) {
  if (!any_is_watched) return;
  if (n->is_watched || n->had_links || (n->entry && n->entry->folder->is_watched)) step_aside(REASON_SYSCALL, SYS_inotify_add_watch);
}

void mark_changed(struct node *n) {
  check_unwatched(n);
  will_change(n);
  n->stat.st_ctim = timespec_of(origin + run_time());
}

void mark_modified(struct node *n) {
  mark_changed(n);
  n->stat.st_mtim = n->stat.st_ctim;
}
