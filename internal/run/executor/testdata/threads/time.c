// Clocks, timers, and programs that only wait.
#include "tests.h"

#include <poll.h>
#include <sys/time.h>

static volatile int ticks;
static sem_t fired;

static void tick(int number, siginfo_t *info, void *context) { ticks++; }

static void tick_every(long micros) {
  handle(SIGALRM, tick, 0);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, micros}, {0, micros}}, NULL);
}

TEST(a_wait_that_times_out_sees_its_deadline_passed) {
  pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  long began = now(CLOCK_MONOTONIC);
  struct timespec deadline = in_millis(CLOCK_REALTIME, 5);
  pthread_mutex_lock(&lock);
  CHECK(pthread_cond_timedwait(&never, &lock, &deadline) == ETIMEDOUT && now(CLOCK_MONOTONIC) - began >= 5 * MILLI);
  deadline = in_millis(CLOCK_MONOTONIC, 5);
  CHECK(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL) == 0 && now(CLOCK_MONOTONIC) - began >= 10 * MILLI);
}

ENDING(slowly, all_clocks_show_a_sleep) {
  struct timeval before, after;
  time_t began = time(NULL);
  gettimeofday(&before, NULL);
  sleep(5);
  gettimeofday(&after, NULL);
  CHECK(time(NULL) - began >= 5 && after.tv_sec - before.tv_sec >= 5 && now(CLOCK_PROCESS_CPUTIME_ID) < 1000L * MILLI);
}

TEST(a_timer_cuts_a_sleep_short) {
  struct timespec left;
  tick_every(5000);
  CHECK(nanosleep(&(struct timespec){8, 0}, &left) == -1 && errno == EINTR && ticks && left.tv_sec >= 4 && left.tv_sec < 8);
}

TEST(a_timer_ends_a_spin) {
  tick_every(500);
  while (ticks < 2) {}
}

static void post(union sigval value) { sem_post(value.sival_ptr); }

TEST(a_timer_starts_threads) {
  struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = post, .sigev_value.sival_ptr = &fired};
  timer_t timer;
  sem_init(&fired, 0, 0);
  CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  timer_settime(timer, 0, &(struct itimerspec){{0, MILLI}, {0, MILLI}}, NULL);
  for (int i = 0; i < 3; i++) sem_wait(&fired);
  CHECK(timer_delete(timer) == 0);
}

TEST(a_blocked_timer_counts_its_overruns) {
  sigset_t set = block(SIGALRM);
  siginfo_t info;
  timer_t timer;
  timer_create(CLOCK_MONOTONIC, NULL, &timer);
  timer_settime(timer, 0, &(struct itimerspec){{0, MILLI}, {0, MILLI}}, NULL);
  usleep(5500);
  CHECK(sigwaitinfo(&set, &info) == SIGALRM && info.si_code == SI_TIMER && info.si_overrun >= 4);
  CHECK(timer_getoverrun(timer) == info.si_overrun);
}

ENDING(slowly, timers_without_end_meet_a_limit) {
  timer_t timer;
  while (timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0) ticks++;
  CHECK(errno == EAGAIN && ticks == 1024);
}

ENDING(slowly, many_short_sleeps_are_not_idleness) {
  for (int i = 0; i < 120; i++) usleep(1000);
}

static void *tick_over(void *unused) {
  for (;;) usleep(1000);
}

ENDING(slowly, a_sleep_is_awaited_while_another_thread_ticks) {
  spawn(tick_over, NULL);
  sleep(2);
}

ENDING(slowly, an_alarm_is_awaited_while_the_program_ticks) {
  handle(SIGALRM, tick, 0);
  alarm(2);
  while (!ticks) usleep(1000);
}

ENDING(idles, it_pauses) { pause(); }
ENDING(idles, it_polls_for_a_minute) { poll(NULL, 0, 60000); }
ENDING(idles, it_ticks_in_a_thread) { join(spawn(tick_over, NULL)); }

ENDING(idles, it_sleeps_a_second_at_a_time) {
  for (;;) sleep(1);
}

ENDING(idles, it_sleeps_a_minute_at_a_time) {
  for (;;) sleep(60);
}

ENDING(idles, a_timer_ticks) {
  tick_every(1000);
  for (;;) pause();
}

ENDING(hangs, one_long_sleep) { sleep(60); }

ENDING(hangs, a_long_sleep_before_a_crash) {
  sleep(60);
  abort();
}
