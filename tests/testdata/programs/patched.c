// Two builds of one program, with NEW as 0 or 1. The first argument says which changes a run has, and the second names the input.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

unsigned char in[16];
volatile int sink;

KEEP void mended(void) {
  if (in[1] == 49 && !NEW) abort();
  sink = 1;
}

KEEP void left(void) {
  if (in[1] == 50) *(volatile int *)(8 + NEW) = 1;
}

KEEP void added(void) {
  if (in[1] == 51 && NEW) sink /= in[1] - 51;
  sink = 3;
}

KEEP void answer(void) { printf("%d\n", in[1] > 200 + NEW); }

// The fix misses one more value.
KEEP void divide(void) {
  if (NEW && in[1] == 0) return;
  sink = 1000 / (in[1] % 199);
}

KEEP void loop(void) {
  while (in[1] == 52 && NEW) sink++;
  sink = 4;
}

KEEP void refuse(void) {
  if (in[1] == 53 && NEW) exit(2);
  sink = 5;
}

KEEP void save(void) {
  FILE *file = fopen("saved", "w");
  fputc(in[1] > 100 + NEW, file);
  fclose(file);
}

KEEP void greet(void) { puts(NEW ? "version 2" : "version 1"); }

// This is another way to do the same.
KEEP void chatter(char **words) {
  unsigned coin = 0;
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  getrandom(&coin, 1, 0);
  sink = NEW;
  printf("%s[%d] at %ld.%ld reads %s into %p; %s\n", words[0], getpid(), now.tv_sec, now.tv_nsec, words[2], (void *)in, coin % 2 ? "heads" : "tails");
  fprintf(stderr, "patched.c:%d: done\n", __LINE__ + NEW);
}

KEEP void never(void) { sink = 6 + NEW; }

// These are for --call.
KEEP int parse(const unsigned char *data, size_t size) { return size > 1 && data[0] == 'p' && data[1] > 90 + NEW; }

KEEP void store(const unsigned char *data, size_t size) {
  volatile char *block = malloc(8);
  if (size > 1 && data[0] == 'i' && data[1] < 9 - NEW) block[data[1]] = 1;
  if (size > 1 && data[0] == 'u' && data[1] == 'v') sink = block[8];
}

int main(int count, char **words) {
  size_t size = fread(in, 1, sizeof in, fopen(words[2], "r"));
  if (strchr(words[1], 'g')) greet();
  if (strchr(words[1], 'c')) chatter(words);
  if (count > 3) never();
  if (!in[0] || !strchr(words[1], in[0])) return 0;
  if (in[0] == 'm') mended();
  if (in[0] == 'l') left();
  if (in[0] == 'a') added();
  if (in[0] == 'w') answer();
  if (in[0] == 'd') divide();
  if (in[0] == 'h') loop();
  if (in[0] == 'r') refuse();
  if (in[0] == 's') save();
  if (in[0] == 'p') sink = parse(in, size);
  if (in[0] == 'i' || in[0] == 'u') store(in, size);
  return 0;
}
