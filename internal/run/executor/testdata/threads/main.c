// The input names a test. It exits with 0 if all went as on Linux, or else with the line of the check that failed.
// With no input it lists the tests. A second argument names one that start-up runs first.
#include "tests.h"

#include <fcntl.h>

extern const struct test __start_tests[], __stop_tests[];

int input;

static void run_named(const char *name) {
  for (const struct test *t = __start_tests; t < __stop_tests; t++)
    if (!strcmp(t->name, name)) t->function();
}

static void *open_input(void *path) {
  input = open(path, O_RDONLY);
  return NULL;
}

int main(int argc, char **argv) {
  static char name[100];
  if (argc == 1) {
    for (const struct test *t = __start_tests; t < __stop_tests; t++) printf("%s %s\n", t->name, t->end);
    return 0;
  }
  if (argc > 2) {
    run_named(argv[2]);
    join(spawn(open_input, argv[1]));
  } else {
    open_input(argv[1]);
  }
  CHECK(read(input, name, sizeof name - 1) >= 0);
  run_named(name);
  return 0;
}
