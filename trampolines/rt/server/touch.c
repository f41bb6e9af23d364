// Gives a forked run its input, and tells when the run first touches it, which is when its time starts to count.
// Watching costs each run a little, so it is done only for a program that is slow to start.
#include "idle.h"
#include "server.h"

#include <sys/inotify.h>

static i64 watcher = -1;

// An event comes as SIGCHLD, for which the server waits anyway.
static void open_watcher(void) {
  watcher = sys(inotify_init1, IN_NONBLOCK | IN_CLOEXEC);
  i64 self = sys(getpid);
  sys(fcntl, watcher, F_SETOWN, self);
  sys(fcntl, watcher, F_SETSIG, SIGCHLD);
  sys(fcntl, watcher, F_SETFL, O_NONBLOCK | O_ASYNC);
}

bool was_touched(void) {
  if (setup.channel.socket) return *(volatile u32 *)&control->session.moves;
  if (setup.piped_stdin) return feed_was_read();
  struct inotify_event events[8];
  bool touched = false;
  while (!failed(watcher) && sys(read, watcher, events, sizeof events) > 0) touched = true;
  return touched;
}

static void watch_input(void) {
  if (failed(watcher)) open_watcher();
  was_touched(); // by an earlier run
  u32 by_name = IN_OPEN | IN_MOVE_SELF | IN_DELETE_SELF;
  sys(inotify_add_watch, watcher, setup.input_path, IN_ACCESS | (setup.uses_stdin ? 0 : by_name) | IN_ONESHOT);
  for (u32 i = 0; i < setup.channel.file_count; i++)
    sys(inotify_add_watch, watcher, setup.channel.files[i], by_name | IN_ONESHOT);
}

void offer_input(void) {
  if (setup.piped_stdin) open_feed();
  else if (control->start_limit_millis && !setup.channel.socket) watch_input();
}

void take_input_file(void) {
  if (!failed(watcher)) sys(close, watcher);
  if (!setup.uses_stdin) return;
  sys(close, 0);
  sys(open, setup.input_path, O_RDONLY);
}

void take_input(void) {
  fill_words();
  if (setup.piped_stdin) take_feed();
  else take_input_file();
}
