// Threads and the ways in which they wait for each other.
#include "tests.h"

#include <fenv.h>
#include <sched.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t ready;
static volatile int flag, count;
static __thread long own = 7;

// Its index stays in a vector register while the others have their turns.
static void *keep_own_state(void *argument) {
  long index = (long)argument;
  int rounding = index % 2 ? FE_UPWARD : FE_DOWNWARD;
  CHECK(own == 7 && syscall(SYS_gettid) != getpid());
  own = index;
  fesetround(rounding);
  for (int i = 0; i < 5; i++) {
    long result = SYS_sched_yield, kept;
    __asm__ volatile("movq %2, %%xmm9; syscall; movq %%xmm9, %1" : "+a"(result), "=r"(kept) : "r"(index) : "rcx", "r11", "xmm9");
    pthread_barrier_wait(&barrier);
    CHECK(kept == index && own == index && fegetround() == rounding);
    free(malloc(1000));
  }
  return argument;
}

TEST(each_thread_has_its_own_state) {
  pthread_t threads[4];
  pthread_barrier_init(&barrier, NULL, 4);
  for (long i = 0; i < 4; i++) threads[i] = spawn(keep_own_state, (void *)i);
  for (long i = 0; i < 4; i++) CHECK(join(threads[i]) == i);
  CHECK(own == 7 && fegetround() == FE_TONEAREST);
}

static void *take_turns(void *parity) {
  pthread_mutex_lock(&lock);
  for (int i = 0; i < 50; i++) {
    while (count % 3 != (long)parity) pthread_cond_wait(&changed, &lock);
    count++;
    pthread_cond_broadcast(&changed);
  }
  pthread_mutex_unlock(&lock);
  return NULL;
}

TEST(threads_take_turns) {
  pthread_t a = spawn(take_turns, (void *)2), b = spawn(take_turns, (void *)1);
  take_turns(0);
  join(a);
  join(b);
  CHECK(count == 150);
}

static void *outlive(void *first) {
  join((pthread_t)first);
  exit(0);
}

TEST(the_first_thread_leaves_first) {
  spawn(outlive, (void *)pthread_self());
  pthread_exit(NULL);
}

// musl compares the interrupted address with its own code, which fails in a rewritten copy of it.
#ifndef NO_CANCEL
static void clean_up(void *unused) { count++; }

static void *await_cancel(void *how) {
  sem_t never;
  sem_init(&never, 0, 0);
  pthread_cleanup_push(clean_up, NULL);
  sem_post(&ready);
  if (how == (void *)0) sleep(100);
  if (how == (void *)1) sem_wait(&never);
  if (how == (void *)2) pause();
  pthread_cleanup_pop(0);
  return NULL;
}

TEST(a_waiting_thread_is_cancelled) {
  sem_init(&ready, 0, 0);
  for (long how = 0; how < 3; how++) {
    pthread_t thread = spawn(await_cancel, (void *)how);
    sem_wait(&ready);
    pthread_cancel(thread);
    CHECK(join(thread) == (long)PTHREAD_CANCELED && count == how + 1);
  }
}
#endif

static void *die_holding(void *mutex) {
  pthread_mutex_lock(mutex);
  sem_post(&ready);
  usleep(1000);
  return NULL;
}

static void *hold_briefly(void *mutex) {
  die_holding(mutex);
  pthread_mutex_unlock(mutex);
  return NULL;
}

static int contend(int robustness, int protocol, void *(*holder)(void *)) {
  static pthread_mutex_t mutexes[4];
  pthread_mutex_t *mutex = &mutexes[count++];
  pthread_mutexattr_t kind;
  pthread_mutexattr_init(&kind);
  pthread_mutexattr_setrobust(&kind, robustness);
  pthread_mutexattr_setprotocol(&kind, protocol);
  CHECK(pthread_mutex_init(mutex, &kind) == 0);
  sem_init(&ready, 0, 0);
  pthread_t thread = spawn(holder, mutex);
  sem_wait(&ready);
  int result = pthread_mutex_lock(mutex);
  join(thread);
  return result;
}

TEST(locks_that_name_their_owner) {
  CHECK(contend(PTHREAD_MUTEX_ROBUST, PTHREAD_PRIO_NONE, die_holding) == EOWNERDEAD);
  CHECK(contend(PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_INHERIT, hold_briefly) == 0);
  CHECK(contend(PTHREAD_MUTEX_ROBUST, PTHREAD_PRIO_INHERIT, die_holding) == EOWNERDEAD);
}

static void *set_flag(void *sleeps) {
  if (sleeps) usleep(2000);
  flag = 1;
  return NULL;
}

TEST(spins_that_make_calls_are_broken) {
  pthread_t thread = spawn(set_flag, &thread);
  while (!flag) sched_yield();
  join(thread);
  flag = 0;
  thread = spawn(set_flag, &thread);
  while (!flag) now(CLOCK_MONOTONIC);
  join(thread);
}

TEST(a_spin_that_makes_no_call_is_broken) {
  pthread_t thread = spawn(set_flag, NULL);
  while (!flag) {}
  join(thread);
}

static void *wait_for_ever(void *unused) {
  sem_wait(&ready);
  return NULL;
}

ENDING(slowly, threads_without_end_meet_a_limit) {
  pthread_attr_t small;
  pthread_t thread;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 16);
  sem_init(&ready, 0, 0);
  int error;
  while (!(error = pthread_create(&thread, &small, wait_for_ever, NULL))) count++;
  CHECK(error == EAGAIN && count == 255);
}

static void *crash(void *address) { return *(void **)address; }

ENDING(SIGSEGV, a_thread_crashes) { join(spawn(crash, NULL)); }

ENDING(hangs, a_deadlock) {
  sem_init(&ready, 0, 0);
  join(spawn(wait_for_ever, NULL));
}

TEST(a_spin_that_counts_its_rounds_is_broken) {
  pthread_t thread = spawn(set_flag, NULL);
  unsigned long rounds = 0;
  while (!flag) __asm__ volatile("inc %0; pause" : "+r"(rounds));
  join(thread);
}

// Its stack is discarded as it exits, and the next thread gets the same one.
static void *use_stack(void *unused) {
  volatile char *deep = (char *)__builtin_frame_address(0) - (64 << 10);
  long found = *deep;
  *deep = 1;
  return (void *)found;
}

TEST(a_new_thread_has_a_clean_stack) {
  for (int i = 0; i < 3; i++) CHECK(join(spawn(use_stack, NULL)) == 0);
}

// These stacks meet the limit on memory first.
ENDING(slowly, threads_with_large_stacks_meet_a_limit) {
  pthread_attr_t large;
  pthread_t thread;
  pthread_attr_init(&large);
  pthread_attr_setstacksize(&large, 100 << 20);
  sem_init(&ready, 0, 0);
  int error;
  while (!(error = pthread_create(&thread, &large, wait_for_ever, NULL))) count++;
  CHECK(error == EAGAIN && count > 5 && count < 20);
}
