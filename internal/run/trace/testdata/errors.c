// Makes the error that the input's first byte says, for a sanitizer to find. It always leaks.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static unsigned char in[2];
static volatile int sum = 0x7fffffff;

__attribute__((noinline)) void copy_name(char *to) { memset(to, 1, 9 + in[1] % 8); }
__attribute__((noinline)) void copy_value(char *to) { memset(to, 2, 9 + in[1] % 8); }

int main(int argc, char **argv) {
  fread(in, 1, sizeof in, fopen(argv[1], "r"));
  char *volatile block = malloc(8);
  if (in[0] == 'a') copy_name(block);
  if (in[0] == 'b') copy_value(block);
  if (in[0] == 'c') free(block), block[in[1] % 8] = 1;
  if (in[0] == 'd') *(volatile char *)(long)in[1] = 1;
  if (in[0] == 'e') sum += in[1];
  block = NULL;
  return 0;
}
