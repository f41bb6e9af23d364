// The times of files. They follow the run's clock, but start from the real time, as those of the disk do.
#include "node.h"
#include "wait.h"

static u64 origin;

void start_file_clock(void) {
  struct timespec time = {0};
  sys(clock_gettime, CLOCK_REALTIME, &time);
  nanos_from(time, &origin);
}

void mark_changed(struct node *n) {
  will_change(n);
  n->stat.st_ctim = timespec_of(origin + run_time());
}

void mark_modified(struct node *n) {
  mark_changed(n);
  n->stat.st_mtim = n->stat.st_ctim;
}
