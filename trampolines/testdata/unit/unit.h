// Runs one test in a process of its own: "unit" lists the tests, and "unit NAME FOLDER" runs one in that folder.
#pragma once
#include "../../rt/run/run.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct test {
  const char *name;
  void (*function)(void);
};
extern const struct test __start_tests[], __stop_tests[];

#define TEST(name)                                                                                \
  static void name(void);                                                                         \
  static const struct test test_##name __attribute__((used, section("tests"))) = {#name, name};   \
  static void name(void)

static void expect_equal(i64 got, i64 want, const char *what, int line) {
  if (got == want) return;
  dprintf(2, "line %d: %s is %ld, want %ld\n", line, what, got, want);
  _exit(1);
}
#define EXPECT(got, want) expect_equal((i64)(got), (i64)(want), #got, __LINE__)

static jmp_buf run_ended;
static void jump_back(void) { longjmp(run_ended, 1); }

// The statement must end the run with this status and code.
#define EXPECT_END(statement, want_status, want_code) \
  do {                                                \
    if (!setjmp(run_ended)) statement;                \
    EXPECT(run->status, want_status);                 \
    EXPECT(run->code, want_code);                     \
    run->status = STATUS_RUNNING;                     \
  } while (0)

enum { AREA = 1 << 20, COUNTERS = 4 * PAGE_SIZE };

// Does what the fuzzer and the runtime's start would.
static void make_campaign(const char *folder) {
  u64 areas = page_up(sizeof *control);
  setup = (struct setup){
      .inputs = areas,
      .traces = areas + AREA,
      .virgin = areas + 2 * AREA,
      .accepted = areas + 2 * AREA + COUNTERS,
      .counters = areas + 3 * AREA,
      .edge_set = areas + 4 * AREA,
      .size = areas + 5 * AREA,
      .trace_limit = AREA / sizeof(u32),
      .edge_set_mask = AREA / sizeof(u64) - 1,
      .counter_count = COUNTERS,
  };
  EXPECT(mmap(control, setup.size, PROT_RW, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0), SHARED_ADDR);
  memset(SHARED(setup.virgin), 0xff, 2 * COUNTERS);
  snprintf((char *)setup.folder, MAX_PATH, "%s", folder);
  snprintf((char *)setup.input_path, MAX_PATH, "%s/input", folder);
  EXPECT(chdir(folder), 0);
  struct stat s;
  EXPECT(stat(".", &s), 0);
  setup.writable[setup.writable_count++] = (struct inode){s.st_dev, s.st_ino};
  after_run = jump_back;
  begin_run();
}

static inline void set_input(const char *text) {
  input = (struct input){(const u8 *)text, strlen(text)};
}

int main(int argc, char **argv) {
  for (const struct test *t = __start_tests; t < __stop_tests; t++) {
    if (argc == 1) puts(t->name);
    if (argc == 1 || strcmp(argv[1], t->name)) continue;
    stack_top = (u64)(argv - 1);
    make_campaign(argv[2]);
    setup.channel.has_main = true;
    if (setjmp(run_ended)) EXPECT(run->status << 8 | run->code, -1); // no test ends its run unless it expects to
    t->function();
    _exit(0);
  }
  return argc != 1;
}
