// The input names a way never to exit. A second argument names what start-up does.
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

static char name[100], plenty[1 << 20];
static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_held;

static int is(const char *word) { return !strcmp(name, word); }

static void *tick(void *unused) {
  for (;;) poll(NULL, 0, 10);
}

static void *lock_other_way(void *unused) {
  pthread_mutex_lock(&second);
  pthread_barrier_wait(&both_held);
  pthread_mutex_lock(&first);
  return NULL;
}

static void *lock_first(void *unused) {
  pthread_mutex_lock(&first);
  return NULL;
}

static void spawn(void *(*function)(void *)) { pthread_create(&(pthread_t){0}, NULL, function, NULL); }

static void deadlock(void) {
  pthread_barrier_init(&both_held, NULL, 2);
  spawn(lock_other_way);
  pthread_mutex_lock(&first);
  pthread_barrier_wait(&both_held);
  pthread_mutex_lock(&second);
}

static void follow_timer(void) {
  int timer = timerfd_create(CLOCK_MONOTONIC, 0), set = epoll_create1(0);
  struct epoll_event event = {EPOLLIN};
  timerfd_settime(timer, 0, &(struct itimerspec){{0, 20000000}, {0, 20000000}}, NULL);
  epoll_ctl(set, EPOLL_CTL_ADD, timer, &event);
  while (epoll_wait(set, &event, 1, -1)) read(timer, plenty, 8);
}

int main(int argc, char **argv) {
  int ends[2];
  pipe(ends);
  if (argc > 2 && strstr(argv[2], "daemon")) daemon(1, 1);
  if (argc > 2 && strstr(argv[2], "sleep")) usleep(400000);
  read(open(argv[1], O_RDONLY), name, sizeof name - 1);

  if (is("crashes")) abort();
  if (is("reaches")) {
    puts("the early target");
    for (int i = 0; i < 20; i++) poll(NULL, 0, 10);
    puts("the late target");
    tick(NULL);
  }
  if (is("polls")) poll(NULL, 0, -1);
  if (is("reads its own pipe")) read(ends[0], plenty, 1);
  if (is("ticks")) tick(NULL);
  if (is("follows a timer")) follow_timer();
  while (is("sleeps in a loop")) sleep(60);
  if (is("polls with a lock held")) {
    lock_first(NULL);
    spawn(lock_first);
    poll(NULL, 0, -1);
  }

  while (is("spins")) {}
  while (is("polls and never waits")) poll(NULL, 0, 0);
  if (is("fills its own pipe")) write(ends[1], plenty, sizeof plenty);
  if (is("deadlocks")) deadlock();
  if (is("deadlocks beside a ticker")) {
    spawn(tick);
    deadlock();
  }
  if (is("sleeps once")) sleep(60);
  if (is("sleeps before a crash")) {
    sleep(60);
    abort();
  }
  return 0;
}
