// Aborts only if it is run exactly as a campaign ran it. It then deletes its input, as an unpacker would.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int ends_with(const char *text, const char *end) {
  return text && strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

int main(int argc, char **argv) {
  const char *odd = "a 'b' \"$c\" \\ \xe9\n\n", *path = getenv("INPUT");
  if (!ends_with(argv[0], "/program") || argc < 3 || strcmp(argv[1], odd) || *argv[2] || !ends_with(getenv("MODE"), odd)) return 2;
  if (argc > 3) path = strchr(argv[3], '=') + 1;
  FILE *input = path ? fopen(path, "r") : stdin;
  if (!input || fgetc(input) != 'B' || (path && getchar() != EOF)) return 0;
  if (path) unlink(path);
  abort();
}
