// Takes its input in the way that WAY names, and aborts on one combination.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static int holds(FILE *file, const char *word) {
  char text[64] = {0};
  return file && fread(text, 1, sizeof text - 1, file) && !strncmp(text, word, strlen(word));
}

static int is(const char *name, const char *value) { return getenv(name) && !strcmp(getenv(name), value); }

static const char *early;
__attribute__((constructor)) static void start(void) { early = is("WAY", "early") ? strdup(getenv("QUERY_STRING")) : ""; }

int main(int count, char **words) {
  if (is("WAY", "variable") && is("QUERY_STRING", "page=admin")) abort();
  if (is("WAY", "early") && !strcmp(early, "page=admin")) abort();
  if (is("WAY", "post") && is("REQUEST_METHOD", "POST") && holds(stdin, "name=root")) abort();
  if (is("WAY", "argument") && !strcmp(words[1], "--legacy") && holds(fopen(words[2], "r"), "deep")) abort();
  if (is("WAY", "files") && holds(fopen(words[1], "r"), "mode=old") && holds(fopen(words[2], "r"), "deep")) abort();
  if (is("WAY", "written")) {
    char *word = words[1];
    struct iovec part = {word, 8};
    int ends[2];
    char back[9] = {0};
    if (!pipe(ends) && writev(ends[1], &part, 1) == 8 && read(ends[0], back, 8) == 8 && !strcmp(back, "--legacy")) abort();
    word[0] = '-'; // the next run must not see this
  }
}
