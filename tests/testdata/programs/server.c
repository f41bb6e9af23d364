// A server, or a client, in many styles: server STYLE tcp|tcp6|udp|unix PLACE.
// It answers each message with "ok", and aborts once it has had HELLO, OPEN box and PURGE in turn, each as a message of its own.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *style;
static int type, state;
static union {
  struct sockaddr any;
  struct sockaddr_in four;
  struct sockaddr_in6 six;
  struct sockaddr_un local;
} place;
static socklen_t place_size;

static int is(const char *name) { return !strcmp(style, name); }

__attribute__((noinline)) void purge(void) {
  puts("the target");
  if (is("timer")) setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
  else abort();
}

__attribute__((noinline)) void log_in(void) {
  for (volatile int i = 0; is("slow") && i < 20000; i++) {}
  state = 1;
}

static void await(int fd) {
  struct pollfd polled = {fd, POLLIN};
  struct epoll_event event = {EPOLLIN};
  fd_set set;
  while (is("poll") && poll(&polled, 1, 500) < 1) {}
  if (is("select")) {
    FD_ZERO(&set);
    FD_SET(fd, &set);
    select(fd + 1, &set, NULL, NULL, NULL);
  }
  if (is("epoll")) {
    int watcher = epoll_create1(0);
    epoll_ctl(watcher, EPOLL_CTL_ADD, fd, &event);
    epoll_wait(watcher, &event, 1, -1);
    close(watcher);
  }
}

static long take(int fd, char *line, struct sockaddr_storage *from, socklen_t *size) {
  for (int flags = is("napping") || is("spinning") ? MSG_DONTWAIT : 0;;) {
    await(fd);
    long count = recvfrom(fd, line, 63, flags, (void *)from, size);
    if (count >= 0 || (errno != EAGAIN && errno != EINTR)) return count;
    if (is("napping")) usleep(2000);
  }
}

static void *talk(void *peer) {
  for (int fd = (long)peer;;) {
    char line[64] = {0};
    struct sockaddr_storage from;
    socklen_t size = sizeof from;
    long count = take(fd, line, &from, &size);
    if (count < 0 || (!count && type == SOCK_STREAM)) return close(fd), NULL;
    if (is("sleeping")) usleep(30000);
    if (!strcmp(line, "HANG")) for (;;) {}
    if (!strcmp(line, "QUIT")) return close(fd), NULL;
    if (is("helper") && system("exit 3") != 3 << 8) exit(9);
    if (state == 0 && !strcmp(line, "HELLO")) log_in();
    else if (state == 1 && !strcmp(line, "OPEN box")) state = 2;
    else if (state == 2 && !strcmp(line, "PURGE")) purge();
    int has_sender = type == SOCK_DGRAM && place.any.sa_family != AF_UNIX;
    if (has_sender && (size != place_size || from.ss_family != place.any.sa_family)) exit(8);
    sendto(fd, "ok", 2, MSG_NOSIGNAL, has_sender ? (void *)&from : NULL, has_sender ? size : 0);
  }
}

static void choose_place(const char *kind, const char *where) {
  type = strstr(kind, "udp") ? SOCK_DGRAM : SOCK_STREAM;
  place.four = (struct sockaddr_in){AF_INET, htons(atoi(where)), {htonl(INADDR_LOOPBACK)}};
  place_size = sizeof place.four;
  if (!strcmp(kind, "tcp6")) {
    place.six = (struct sockaddr_in6){AF_INET6, htons(atoi(where)), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    place_size = sizeof place.six;
  }
  if (!strncmp(kind, "unix", 4)) {
    place.local = (struct sockaddr_un){AF_UNIX};
    strcpy(place.local.sun_path, where);
    place_size = sizeof place.local;
  }
}

static void check_interfaces(void) {
  struct ifaddrs *all;
  if (getifaddrs(&all)) exit(5);
  for (; all; all = all->ifa_next)
    if (all->ifa_addr && all->ifa_addr->sa_family == AF_INET && !strcmp(all->ifa_name, "lo")) return;
  exit(6);
}

static void serve(int door) {
  for (;;) {
    struct sockaddr_storage from;
    socklen_t size = sizeof from;
    pthread_t thread;
    await(door);
    long peer = accept(door, (void *)&from, &size);
    if (peer < 0 || from.ss_family != place.any.sa_family) exit(4);
    if (from.ss_family != AF_UNIX && setsockopt(peer, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int))) exit(7);
    if (is("thread")) {
      pthread_create(&thread, NULL, talk, (void *)peer);
    } else if (is("child") || is("waiting") || is("daemon")) {
      if (!fork()) close(door), talk((void *)peer), exit(0);
      if (is("waiting")) wait(NULL);
      close(peer);
    } else {
      talk((void *)peer);
    }
  }
}

int main(int count, char **words) {
  style = words[1];
  choose_place(words[2], words[3]);
  signal(SIGALRM, is("timer") ? (void (*)(int))abort : SIG_DFL);
  if (is("interfaces")) check_interfaces();
  int fd = socket(place.any.sa_family, type, 0);
  if (is("client")) {
    if (connect(fd, &place.any, place_size) || send(fd, "hi", 2, 0) != 2) return 3;
    return talk((void *)(long)fd), 0;
  }
  if (is("careless")) bind(fd, &place.any, place_size), listen(fd, 4);
  while (is("careless")) talk((void *)(long)accept(fd, NULL, NULL));
  if (bind(fd, &place.any, place_size) || (type == SOCK_STREAM && listen(fd, 4))) return perror("server"), 1;
  if (is("daemon") && daemon(1, 1)) return 2;
  int pair[2];
  if (is("workers")) {
    *(int *)mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) = 1;
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair) || ioctl(pair[0], FIOASYNC, &(int){1}) || fcntl(pair[0], F_SETOWN, getpid())) return 2;
  }
  for (int i = 0; is("workers") && i < 2; i++)
    if (!fork()) serve(fd);
  while (is("workers")) wait(NULL);
  if (type == SOCK_DGRAM) talk((void *)(long)fd);
  else serve(fd);
}
