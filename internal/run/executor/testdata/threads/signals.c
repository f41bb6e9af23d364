// The program's own handlers.
#include "tests.h"

#include <fenv.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { PAGE = 4096 };

static volatile int calls;
static siginfo_t last;
static pthread_t last_thread;
static sigjmp_buf back;
static sem_t ready, released;
static char stack[1 << 16];

static void note(int number, siginfo_t *info, void *context) {
  calls++;
  last = *info;
  last_thread = pthread_self();
}

static int is_blocked(int number) {
  sigset_t set;
  pthread_sigmask(SIG_BLOCK, NULL, &set);
  return sigismember(&set, number);
}

static void spoil_registers(int number, siginfo_t *info, void *context) {
  CHECK(fegetround() == FE_TONEAREST && is_blocked(number));
  CHECK((((ucontext_t *)context)->uc_mcontext.fpregs->mxcsr >> 3 & FE_TOWARDZERO) == FE_UPWARD);
  __asm__ volatile("pxor %%xmm9, %%xmm9" : : : "xmm9");
  ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += 2; // past the ud2
  ((ucontext_t *)context)->uc_mcontext.gregs[REG_RDX] = 42;
}

TEST(a_handler_sees_and_changes_the_registers) {
  long kept = 5, rcx = 6, rdx = 0, carry = 0;
  handle(SIGILL, spoil_registers, 0);
  fesetround(FE_UPWARD);
  __asm__ volatile("movq %0, %%xmm9; stc; ud2; adc $0, %3; movq %%xmm9, %0"
                   : "+r"(kept), "+c"(rcx), "+d"(rdx), "+r"(carry)
                   :
                   : "xmm9");
  CHECK(kept == 5 && rcx == 6 && rdx == 42 && carry == 1 && fegetround() == FE_UPWARD && !is_blocked(SIGILL));
}

static void jump_out(int number, siginfo_t *info, void *context) {
  note(number, info, context);
  siglongjmp(back, 1);
}

static void expect_fault(volatile char *addr, int code) {
  if (!sigsetjmp(back, 1)) {
    *addr = 1;
    CHECK(0);
  }
  CHECK(last.si_addr == addr && last.si_code == code && !is_blocked(SIGSEGV));
}

TEST(faults_tell_their_cause) {
  char *pages = mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memset(pages, 1, 3 * PAGE);
  handle(SIGSEGV, jump_out, 0);
  mprotect(pages, PAGE, PROT_READ);
  munmap(pages + PAGE, PAGE);
  expect_fault(pages + 1, SEGV_ACCERR);
  expect_fault(pages + PAGE, SEGV_MAPERR);
  pages[2 * PAGE]++;
}

static int recurse(volatile char *outer) {
  volatile char inner[4 * PAGE];
  inner[0] = 1;
  return outer ? recurse(inner) + *outer : 0;
}

static void leave_own_stack(int number, siginfo_t *info, void *context) {
  stack_t now;
  sigaltstack(NULL, &now);
  CHECK(now.ss_flags == SS_ONSTACK && (char *)&now > stack && (char *)&now < stack + sizeof stack);
  siglongjmp(back, 1);
}

TEST(an_overflow_is_handled_on_the_signal_stack) {
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  handle(SIGSEGV, leave_own_stack, SA_ONSTACK);
  if (!sigsetjmp(back, 1)) recurse(stack);
}

ENDING(SIGSEGV, an_overflow_leaves_no_room_for_a_frame) {
  handle(SIGSEGV, jump_out, 0);
  if (!sigsetjmp(back, 1)) recurse(stack);
}

static void raise_again(int number, siginfo_t *info, void *context) { raise(number); }

ENDING(SIGFPE, a_handler_is_reset) {
  handle(SIGFPE, raise_again, SA_RESETHAND);
  raise(SIGFPE);
}

TEST(real_time_signals_queue) {
  sigset_t set = block(SIGRTMIN + 3);
  siginfo_t info;
  for (int i = 0; i < 3; i++) sigqueue(getpid(), SIGRTMIN + 3, (union sigval){i});
  CHECK(sigwaitinfo(&set, &info) == SIGRTMIN + 3 && info.si_value.sival_int == 0 && info.si_code == SI_QUEUE);
  handle(SIGRTMIN + 3, note, 0);
  pthread_sigmask(SIG_UNBLOCK, &set, NULL);
  CHECK(calls == 2 && last.si_value.sival_int == 2 && last.si_pid == getpid());
}

TEST(a_mask_lasts_as_long_as_its_call) {
  sigset_t none;
  sigemptyset(&none);
  handle(SIGUSR1, note, SA_RESTART);
  block(SIGUSR1);
  raise(SIGUSR1);
  CHECK(calls == 0 && sigsuspend(&none) == -1 && errno == EINTR && calls == 1 && is_blocked(SIGUSR1));
}

static void *wait_for_release(void *unused) {
  sem_post(&ready);
  return (void *)(long)(sem_wait(&released) ? errno : 0);
}

static long interrupt_wait(int flags) {
  handle(SIGUSR1, note, flags);
  sem_init(&ready, 0, 0);
  sem_init(&released, 0, 0);
  pthread_t thread = spawn(wait_for_release, NULL);
  sem_wait(&ready);
  for (int i = 0; i < (flags ? 2 : 1); i++) {
    usleep(20000);
    calls = 0;
    pthread_kill(thread, SIGUSR1);
    while (!calls) usleep(1000);
  }
  CHECK(last_thread == thread && last.si_code == SI_TKILL);
  usleep(1000);
  sem_post(&released);
  return join(thread);
}

ENDING(slowly, a_wait_is_restarted_or_fails) { CHECK(interrupt_wait(SA_RESTART) == 0 && interrupt_wait(0) == EINTR); }

static void *wait_for_signal(void *set) {
  int number;
  sigwait(set, &number);
  return (void *)(long)number;
}

TEST(one_thread_takes_the_signals_of_all) {
  sigset_t set = block(SIGTERM);
  pthread_t thread = spawn(wait_for_signal, &set);
  kill(getpid(), SIGTERM);
  CHECK(join(thread) == SIGTERM);
}

static void *end_process(void *unused) {
  kill(getpid(), SIGTERM);
  _exit(0);
}

ENDING(SIGTERM, a_signal_for_another_thread_kills_at_once) { join(spawn(end_process, NULL)); }
