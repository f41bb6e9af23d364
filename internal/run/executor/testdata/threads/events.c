// Pipes, sockets and event files between threads, and waits for them that time or a signal ends.
#include "tests.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/timerfd.h>

enum { OUT, IN, LONG_MESSAGE = 1 << 20 };

static int ends[2];
static unsigned char message[LONG_MESSAGE], received[LONG_MESSAGE];
static volatile int handled;

static void count(int number, siginfo_t *info, void *context) { handled++; }

static void alarm_soon(int flags) {
  handle(SIGALRM, count, flags);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
}

static int set_with(int fd, unsigned events) {
  int set = epoll_create1(0);
  CHECK(epoll_ctl(set, EPOLL_CTL_ADD, fd, &(struct epoll_event){events, {.fd = fd}}) == 0);
  return set;
}

static int timer_file(long millis, long period) {
  int timer = timerfd_create(CLOCK_MONOTONIC, 0);
  struct itimerspec setting = {{0, period * MILLI}, {millis / 1000, millis % 1000 * MILLI}};
  CHECK(timerfd_settime(timer, 0, &setting, NULL) == 0);
  return timer;
}

static void *send_message(void *unused) {
  for (int i = 0; i < LONG_MESSAGE; i += 251) message[i] = i;
  CHECK(write(ends[IN], message, sizeof message) == sizeof message);
  close(ends[IN]);
  return NULL;
}

static void expect_message(void) {
  pthread_t sender = spawn(send_message, NULL);
  long total = 0;
  for (long size; (size = read(ends[OUT], received + total, total < LONG_MESSAGE - 5000 ? 5000 : LONG_MESSAGE - total)) > 0;)
    total += size;
  join(sender);
  CHECK(total == LONG_MESSAGE && !memcmp(message, received, total) && read(ends[OUT], received, 1) == 0);
}

TEST(a_long_write_crosses_a_pipe) {
  pipe(ends);
  expect_message();
}

TEST(a_long_write_crosses_a_socket) {
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  expect_message();
}

TEST(a_receiver_waits_for_all) {
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  spawn(send_message, NULL);
  CHECK(recv(ends[OUT], received, sizeof received, MSG_WAITALL) == sizeof received);
}

static void *signal_later(void *counter) {
  usleep(2000);
  eventfd_write((long)counter, 7);
  return NULL;
}

TEST(a_thread_wakes_an_event_loop) {
  long counter = eventfd(0, EFD_NONBLOCK);
  int inner = set_with(counter, EPOLLIN | EPOLLET), outer = set_with(inner, EPOLLIN);
  struct epoll_event event;
  eventfd_t value;
  spawn(signal_later, (void *)counter);
  CHECK(epoll_wait(outer, &event, 1, -1) == 1 && event.data.fd == inner);
  CHECK(epoll_wait(inner, &event, 1, -1) == 1 && epoll_wait(inner, &event, 1, 1) == 0);
  CHECK(eventfd_read(counter, &value) == 0 && value == 7);
}

static void *read_byte(void *unused) {
  char byte;
  handled = 1;
  return (void *)read(ends[OUT], &byte, 1);
}

// The real kernel is given time enough to block the reader, but nothing can make sure of that.
ENDING(slowly, a_read_outlasts_its_descriptor) {
  pipe(ends);
  pthread_t reader = spawn(read_byte, NULL);
  while (!handled) usleep(1000);
  close(ends[OUT]);
  CHECK(eventfd(0, 0) == ends[OUT] && write(ends[IN], "x", 1) == 1 && join(reader) == 1);
  signal(SIGPIPE, SIG_IGN);
  CHECK(write(ends[IN], "x", 1) == -1 && errno == EPIPE);
}

TEST(timer_files_go_off_in_order) {
  long began = now(CLOCK_MONOTONIC);
  int early = timer_file(2, 0), late = timer_file(4, 1), set = set_with(late, EPOLLIN);
  struct epoll_event event;
  uint64_t times;
  CHECK(read(early, &times, sizeof times) == sizeof times && times == 1 && now(CLOCK_MONOTONIC) - began >= 2 * MILLI);
  CHECK(epoll_wait(set, &event, 1, -1) == 1 && now(CLOCK_MONOTONIC) - began >= 4 * MILLI);
  usleep(3000);
  CHECK(read(late, &times, sizeof times) == sizeof times && times >= 4);
}

ENDING(slowly, a_timer_file_is_awaited_while_the_program_ticks) {
  struct pollfd polled = {timer_file(2000, 0), POLLIN};
  while (!poll(&polled, 1, 1)) {}
}

TEST(a_signal_file_wakes_poll) {
  sigset_t set = block(SIGALRM);
  struct pollfd polled = {signalfd(-1, &set, 0), POLLIN};
  struct signalfd_siginfo record;
  alarm_soon(0);
  CHECK(poll(&polled, 1, -1) == 1 && read(polled.fd, &record, sizeof record) == sizeof record);
  CHECK(record.ssi_signo == SIGALRM && !handled);
}

TEST(a_signal_ends_a_wait_for_files_despite_restarts) {
  struct timeval left = {8, 0};
  struct epoll_event event;
  alarm_soon(SA_RESTART);
  CHECK(poll(NULL, 0, -1) == -1 && errno == EINTR);
  CHECK(epoll_wait(epoll_create1(0), &event, 1, -1) == -1 && errno == EINTR);
  CHECK(syscall(SYS_select, 0, NULL, NULL, NULL, &left) == -1 && errno == EINTR);
  CHECK(left.tv_sec >= 4 && left.tv_sec < 8);
}

TEST(a_signal_cuts_a_long_write_short) {
  pipe(ends);
  alarm_soon(SA_RESTART);
  CHECK(write(ends[IN], message, sizeof message) == fcntl(ends[IN], F_GETPIPE_SZ));
}

TEST(a_mask_lets_a_signal_in_even_with_no_time_to_wait) {
  sigset_t none, pending;
  struct timespec at_once = {0};
  sigemptyset(&none);
  handle(SIGUSR1, count, 0);
  block(SIGUSR1);
  raise(SIGUSR1);
  CHECK(pselect(0, NULL, NULL, NULL, &at_once, &none) == -1 && errno == EINTR && handled == 1);
  raise(SIGUSR1);
  CHECK(ppoll(NULL, 0, &at_once, &none) == -1 && errno == EINTR && handled == 2);
  raise(SIGUSR1);
  CHECK(ppoll(&(struct pollfd){input, POLLIN}, 1, NULL, &none) == 1 && handled == 2);
  CHECK(sigpending(&pending) == 0 && sigismember(&pending, SIGUSR1));
}

TEST(a_socket_times_out) {
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  setsockopt(ends[OUT], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 2000}, sizeof(struct timeval));
  CHECK(read(ends[OUT], received, 1) == -1 && errno == EAGAIN);
}

ENDING(idles, it_watches_its_folder) {
  int watcher = inotify_init();
  CHECK(inotify_add_watch(watcher, ".", IN_CREATE | IN_MODIFY) == 1);
  read(watcher, received, sizeof received);
}

ENDING(SIGPIPE, nobody_reads) {
  pipe(ends);
  close(ends[OUT]);
  write(ends[IN], "x", 1);
}

// If start-up has run this too, each run must find the bytes that it left.
TEST(a_pipe_is_as_start_up_left_it) {
  static int kept[2], set;
  struct epoll_event event;
  if (!set) {
    pipe(kept);
    set = set_with(kept[OUT], EPOLLIN | EPOLLET);
    write(kept[IN], "early", 5);
  }
  if (!input) return;
  write(kept[IN], " late", 5);
  CHECK(epoll_wait(set, &event, 1, 0) == 1 && epoll_wait(set, &event, 1, 0) == 0);
  CHECK(read(kept[OUT], received, sizeof received) == 10 && !memcmp(received, "early late", 10));
}

ENDING(slowly, pipes_without_end_meet_a_limit) {
  struct rlimit files;
  getrlimit(RLIMIT_NOFILE, &files);
  while (pipe(ends) == 0) handled = ends[IN];
  CHECK(errno == EMFILE && files.rlim_cur <= 4096 && handled >= files.rlim_cur - 2);
  while (dup(input) >= 0) {}
  CHECK(errno == EMFILE && eventfd(0, 0) == -1 && epoll_create1(0) == -1 && errno == EMFILE);
}

ENDING(slowly, closed_pipes_give_their_memory_back) {
  for (int i = 0; i < 1200; i++) { // more than the arena holds
    CHECK(pipe(ends) == 0 && write(ends[IN], message, 60000) == 60000);
    close(ends[IN]);
    close(ends[OUT]);
  }
}
