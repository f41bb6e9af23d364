// A library with no program, or with -DPROGRAM a program whose functions need its start-up.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

long *parser_new(long mode) {
  long *parser = malloc(sizeof *parser);
  *parser = mode;
  return parser;
}

__attribute__((noinline)) static void deep(void) { puts("the target"); }
__attribute__((noinline)) static void render(const char *data) { printf("%c\n", data[0]); }

void parser_feed(long *parser, const char *data, size_t size) {
  if (*parser == 3 && size > 5 && !memcmp(data, "deep", 4)) deep(), abort();
  if (size) render(data);
}

int overread(const volatile char *data, size_t size) { return size > 3 && data[0] == 'O' ? data[size] : 0; }

void takes_all(const char *text, const char *path, char *out, long minus, const char *word, long a, long b, long c) {
  FILE *file = fopen(path, "r");
  if (file && !out[1 << 20] && minus == -1 && !strcmp(word, "a b;\n") && a + b + c == 0x13 && fgetc(file) == 'T' && !strcmp(text, "TEXT")) abort();
}

long *document_read(const char *data, size_t size) { return size && data[0] == 'D' ? parser_new(size) : NULL; }
void document_walk(long *document) { if (*document == 7) abort(); }

#ifdef PROGRAM
static char *magic;

__attribute__((noinline)) void handle(const char *data, size_t size) {
  if (size >= 5 && !memcmp(data, magic, 5)) deep(), abort();
}

int main(void) {
  char line[8];
  magic = strdup("magic");
  if (fgets(line, 3, stdin)) handle(line, strlen(line));
  free(magic);
  magic = NULL;
}
#endif
