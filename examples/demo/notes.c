// A reader of a made-up list of notes, for the tutorial on audits. Each line is a word and a text. Several of its calls are unsafe.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STEP __attribute__((noinline)) static

static struct {
  char title[16];
  void (*volatile show)(const char *);
} note;
static char line[256], mode[16];
static const char *volatile last;

STEP void show_plainly(const char *text) { puts(text); }

STEP void read_title(const char *text) {
  strcpy(note.title, text);
  note.show(note.title);
}

STEP void read_banner(const char *text) { printf(text); }

STEP void read_link(const char *text) {
  char command[300];
  snprintf(command, sizeof command, "test -e %s", text);
  if (system(command)) puts("no such file");
}

STEP void repeat_last(void) { putchar(*last); }

int main(int argc, char **argv) {
  FILE *in = argc >= 2 ? fopen(argv[1], "r") : NULL;
  if (!in) return fputs("usage: notes FILE [MODE]\n", stderr), 2;
  if (argc > 2) strcpy(mode, argv[2]);
  note.show = show_plainly;
  while (fgets(line, sizeof line, in)) {
    if (!strncmp(line, "title ", 6)) read_title(last = line + 6);
    if (!strncmp(line, "banner ", 7)) read_banner(line + 7);
    if (!strncmp(line, "link ", 5)) read_link(line + 5);
    if (!strncmp(line, "again", 5)) repeat_last();
  }
  return mode[0] != 0;
}
