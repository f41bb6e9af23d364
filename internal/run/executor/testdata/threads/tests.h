#pragma once
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct test {
  const char *name;
  const char *end; // "exits", "idles", "hangs", or the signal that it dies of; "slowly" exits, but is not run for real
  void (*function)(void);
};

#define ENDING(end, name)                                                                                 \
  static void name(void);                                                                                 \
  static const struct test test_##name __attribute__((used, section("tests"), aligned(8))) = {#name, #end, name}; \
  static void name(void)
#define TEST(name) ENDING(exits, name)

#define CHECK(condition) ((condition) ? (void)0 : _exit(__LINE__ % 255 + 1))

enum { MILLI = 1000000 };

extern int input;

static inline pthread_t spawn(void *(*function)(void *), void *argument) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, function, argument) == 0);
  return thread;
}

static inline long join(pthread_t thread) {
  void *result;
  CHECK(pthread_join(thread, &result) == 0);
  return (long)result;
}

static inline long now(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1000L * MILLI + time.tv_nsec;
}

static inline struct timespec in_millis(clockid_t clock, long millis) {
  long time = now(clock) + millis * MILLI;
  return (struct timespec){time / (1000 * MILLI), time % (1000 * MILLI)};
}

static inline void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags) {
  CHECK(sigaction(number, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags}, NULL) == 0);
}

static inline sigset_t block(int number) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, number);
  pthread_sigmask(SIG_BLOCK, &set, NULL);
  return set;
}
