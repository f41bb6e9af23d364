// The first byte of the input names something that a snapshot could get wrong. With a second byte of '!', it goes too far.
// The second argument, if there is one, says what start-up does.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PAGE = 4096 };

#ifdef LIBRARY
static volatile int asked;

static void *answer(void *unused) {
  while (!asked) usleep(1000);
  asked = 0;
  return unused;
}

__attribute__((constructor)) static void construct(int argc, char **argv) {
  pthread_t thread;
  if (argc > 2 && !strcmp(argv[2], "thread")) pthread_create(&thread, NULL, answer, NULL);
}

void ask_thread(void) {
  for (asked = 1; asked;) usleep(1000);
}

// Returns 7, after a call of getppid or else by a jump to just behind it.
__asm__(".text\n"
        ".globl call_or_skip\n"
        ".type call_or_skip, @function\n"
        "call_or_skip: push $110\n"
        "pop %rax\n"
        "test %edi, %edi\n"
        "jnz 1f\n"
        "syscall\n"
        "1: mov $7, %eax\n"
        "ret");
#else
void ask_thread(void);
int call_or_skip(int skips);

static int input, too_far;

static volatile char *map(size_t size) { return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

static int unmapped(void) {
  volatile char *block = map(4 * PAGE);
  block[0] = block[PAGE]++;
  munmap((void *)block + PAGE, PAGE);
  return block[too_far * PAGE];
}

static int trimmed(void) {
  volatile char *top = sbrk(3 * PAGE);
  top[0] = top[2 * PAGE]++;
  sbrk(-2 * PAGE);
  return top[too_far * 2 * PAGE];
}

static int above_heap(void) {
  volatile char *top = sbrk(too_far ? 0 : 2 * PAGE);
  return top[PAGE]++;
}

static int moved(void) {
  volatile char *block = map(PAGE);
  block[0] = 1;
  mprotect((void *)map(PAGE), PAGE, PROT_NONE);
  volatile char *larger = mremap((void *)block, PAGE, 64 * PAGE, MREMAP_MAYMOVE);
  if (larger == block) munmap((void *)block, too_far * PAGE);
  return (too_far ? block : larger)[0] - 1;
}

static int read_only_input(void) {
  volatile char *text = mmap(NULL, PAGE, PROT_READ | (too_far ? 0 : PROT_WRITE), MAP_PRIVATE, input, 0);
  return text[100]++;
}

static int past_the_end(void) {
  volatile char *text = mmap(NULL, 2 * PAGE, PROT_READ, MAP_PRIVATE, input, 0);
  return text[PAGE - 1 + too_far];
}

static void on_alarm(int number) { _exit(number); }

static int alarmed(void) {
  signal(SIGALRM, on_alarm);
  alarm(1);
  return too_far ? sleep(2) : alarm(0) - 1;
}

// Returns 1 if an earlier run left its files. If it goes too far, it leaves the snapshot first.
static int leftovers(const char *temporary) {
  char path[PAGE];
  snprintf(path, sizeof path, "%s/left", temporary);
  if (too_far && !fork()) _exit(0);
  return mkdir("left", 0700) || mkdir(path, 0700) || mkdir("left/inside", 0700);
}

int main(int argc, char **argv) {
  char text[PAGE] = "";
  if (argc > 2 && !strcmp(argv[2], "slow")) system("sleep 0.3");
  input = open(argv[1], O_RDONLY);
  if (read(input, text, sizeof text - 1) < 0) return 100;
  too_far = text[1] == '!';
  switch (text[0]) {
  case 'u': return unmapped();
  case 't': return trimmed();
  case 'b': return above_heap();
  case 'm': return moved();
  case 'r': return read_only_input();
  case 'p': return past_the_end();
  case 'a': return alarmed();
  case 'l': return leftovers(text + 2);
  case 'g': return malloc(1UL << 32) != NULL;
  case 'h': return sleep(1000);
  case 'j': return call_or_skip(too_far);
  case 'q':
    if (too_far) system("true");
    ask_thread();
  }
  return 0;
}
#endif
