// The pipe that brings a forked run its input. It is filled before the run, so that reads give the same in every run.
// What does not fit follows as the program reads.
#include "idle.h"

#include <sys/ioctl.h>

enum { OUT, IN };

static int ends[2] = {-1, -1};
static u64 written;

static void close_end(int end) {
  if (ends[end] >= 0) sys(close, ends[end]);
  ends[end] = -1;
}

void close_feed(void) {
  close_end(OUT);
  close_end(IN);
}

bool feed_is_flowing(void) { return ends[IN] >= 0; }

bool refill_feed(void) {
  if (!feed_is_flowing()) return false;
  i64 size = sys(write, ends[IN], input.bytes + written, input.size - written);
  if (failed(size)) return false;
  written += size;
  if (written == input.size) close_end(IN);
  return true;
}

void open_feed(void) {
  sys(pipe, ends);
  if (input.size > PIPE_SIZE) sys(fcntl, ends[IN], F_SETPIPE_SZ, MIN(input.size, MAX_PIPE_SIZE));
  sys(fcntl, ends[IN], F_SETFL, O_NONBLOCK);
  written = 0;
  refill_feed();
}

bool feed_was_read(void) {
  u32 left = written;
  sys(ioctl, ends[OUT], FIONREAD, &left);
  return left < written;
}

void take_feed(void) {
  sys(dup2, ends[OUT], 0);
  close_feed();
}
