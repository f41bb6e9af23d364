// Has the habit that its first argument names, and then reads the file that the second does. 'B' makes it fault.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *habit;
static jmp_buf back;
static char *guarded, *volatile nowhere;

static int has(const char *name) { return !strcmp(habit, name); }
__attribute__((noinline)) void bug(void) { *nowhere = 1; }
static void *bug_in_thread(void *unused) { bug(); return NULL; }

static void jump(int number) { longjmp(back, 1); }
static void leave(int number) { exit(3); }
static void abort_now(int number) { abort(); }
static void raise_again(int number) { signal(number, SIG_DFL), raise(number); }
static void unguard(int number) { mprotect(guarded, 1, PROT_WRITE); }

static void handle(void (*handler)(int), int flags) {
  static char stack[1 << 16];
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
}

// The frame that the kernel left lies untouched in this one's room.
__attribute__((noinline)) static void exit_from_deep(void) {
  volatile char room[1 << 15];
  room[0] = 0;
  exit(room[0]);
}

static int is_traced(int step) {
  char status[8192] = "";
  int fd = open("/proc/self/status", O_RDONLY);
  for (int size = 0, n; (n = read(fd, status + size, step)) > 0;) size += n;
  return !strstr(status, "TracerPid:\t0\n");
}

static void before_input(void) {
  if (has("reads-status") && is_traced(4096)) exit(9);
  if (has("spells-status") && is_traced(1)) abort();
  if (has("traces-itself") && ptrace(PTRACE_TRACEME, 0, 0, 0)) exit(9);
  if (has("slow")) usleep(400000);
  if (has("tries-in-child") && !fork()) __builtin_trap();
  if (has("tries-in-child")) wait(NULL);
  if (has("exits-in-handler")) handle(leave, 0);
  if (has("exits-undeferred")) handle(leave, SA_NODEFER | SA_ONSTACK);
  if (has("aborts-in-handler")) handle(abort_now, 0);
  if (has("raises-again")) handle(raise_again, 0);
}

static void after_input(int first) {
  if (has("jumps-out")) {
    handle(jump, 0);
    if (!setjmp(back)) bug();
    exit_from_deep();
  }
  if (has("mends")) {
    handle(unguard, 0);
    guarded = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *(volatile char *)guarded = 1;
    signal(SIGSEGV, SIG_DFL);
  }
  if (has("forks") && fork()) wait(NULL), exit(0);
  if (has("threads") && first == 'B') {
    pthread_t thread;
    pthread_create(&thread, NULL, bug_in_thread, NULL), pthread_join(thread, NULL);
  }
  if (has("writes") && !fopen(getenv("OUTPUT"), "w")) bug();
  if (has("connects") && socket(AF_INET, SOCK_STREAM, 0) < 0) bug();
  if (has("allocates")) *(volatile char *)malloc(1 << 30) = 1;
  if (has("spools") && (!tmpfile() || open("/tmp/habits-spool", O_CREAT | O_EXCL | O_WRONLY, 0600) < 0)) bug();
}

static void *rest(void *unused) { return (void *)(long)pause(); }

// It stops by itself, so that a judge which fails does the machine no harm.
static void flood_with_threads(void) {
  pthread_attr_t small;
  pthread_t thread;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 16);
  for (int i = 0; i < 2500; i++) pthread_create(&thread, &small, rest, NULL);
  for (;;) {}
}

int main(int argc, char **argv) {
  habit = argv[1];
  before_input();
  int first = fgetc(argc > 2 ? fopen(argv[2], "r") : stdin);
  after_input(first);
  if (first == 'H' || first == EOF) sleep(1000);
  if (first == 'T') flood_with_threads();
  if (first == 'B') bug();
  return 0;
}
