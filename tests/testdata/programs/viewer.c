// Reads standard input in an event loop, passes it to itself through a pipe, and never exits.
// epoll refuses a file, so it needs a pipe. With an argument it reads a file too, but then does nothing with it.
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

static char text[8], *volatile nowhere;

static void on_signal(int number) {
  if (!strncmp(text, "show", 4)) puts("the target");
  if (text[0] == 'X') *nowhere = 1;
}

static int watch(int set, int fd) { return epoll_ctl(set, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}}); }

int main(int argc, char **argv) {
  char chunk[100];
  int ends[2], set = epoll_create1(0);
  pipe(ends);
  watch(set, ends[0]);
  signal(SIGUSR1, on_signal);
  if (watch(set, 0)) return argc > 1 ? read(0, chunk, sizeof chunk) < 0 : 2;
  for (struct epoll_event event; epoll_wait(set, &event, 1, -1) == 1;) {
    if (event.data.fd == ends[0]) {
      read(ends[0], text, sizeof text - 1);
      raise(SIGUSR1);
      continue;
    }
    long size = read(0, chunk, sizeof chunk);
    if (size > 0 && !text[0]) write(ends[1], chunk, size < 7 ? size : 7);
    if (size == 0) epoll_ctl(set, EPOLL_CTL_DEL, 0, NULL);
  }
  return 1;
}
