// The tree of files: its limits, its cache, and the real files under it. tests/kernel compares its calls with Linux's.
#include "calls.h"

#include "../../rt/kernel/node.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>

static i64 create(const char *path) { return call(open, path, O_CREAT | O_RDWR, 0600); }

static bool holds(const char *path, const char *text) {
  char read[64] = "";
  i64 fd = call(open, path, O_RDONLY);
  call(read, fd, read, sizeof read - 1);
  return call(close, fd) == 0 && !strcmp(read, text);
}

TEST(names_without_end_meet_a_limit) {
  adopt("");
  for (int round = 0; round < 2; round++) {
    char name[16];
    for (int i = 0; i < MAX_MADE_NAMES; i++) {
      sprintf(name, "%d", i);
      EXPECT(call(close, create(name)), 0);
    }
    EXPECT(create("more"), -ENOSPC);
    EXPECT(call(mkdir, "more", 0700), -ENOSPC);
    EXPECT(call(unlink, "0"), 0);
    EXPECT(call(symlink, "1", "more"), 0);
    restore_kernel();
  }
}

TEST(bytes_without_end_meet_a_limit) {
  static char bytes[1 << 20];
  adopt("");
  for (int round = 0; round < 2; round++) {
    i64 fd = create("large");
    for (u64 size = 0; size < MAX_FILE_BYTES; size += sizeof bytes) EXPECT(call(write, fd, bytes, sizeof bytes), sizeof bytes);
    EXPECT(call(write, create("small"), bytes, 1), -ENOSPC);
    EXPECT(call(unlink, "large") + call(close, fd), 0);
    EXPECT(call(write, create("small"), bytes, 1), 1);
    restore_kernel();
  }
}

TEST(descriptors_without_end_meet_a_limit) {
  adopt("");
  enum { MORE_THAN_THE_ARENA_HOLDS = 1 << 20 };
  for (int i = 0; i < MORE_THAN_THE_ARENA_HOLDS; i++) EXPECT(call(close, call(open, "input", O_RDONLY)), 0);
  EXPECT(call(setrlimit, RLIMIT_NOFILE, (&(struct rlimit){100, 100})), 0);
  while (!failed(call(open, "input", O_RDONLY))) {}
  EXPECT(create("more"), -EMFILE);
  EXPECT(call(access, "more", F_OK), -ENOENT);
}

TEST(real_files_change_only_for_the_run) {
  EXPECT(system("mkdir folder; printf old > folder/kept; ln folder/kept twin"), 0);
  adopt("");
  for (int round = 0; round < 2; round++) {
    EXPECT(holds("folder/kept", "old"), true);
    EXPECT(call(write, call(open, "twin", O_WRONLY | O_APPEND), "er", 2), 2);
    EXPECT(call(rename, "folder", "moved"), 0);
    EXPECT(holds("moved/kept", "older"), true);
    EXPECT(call(unlink, "moved/kept") + call(rmdir, "moved"), 0);
    EXPECT(system("test $(cat folder/kept) = old"), 0);
    restore_kernel();
  }
}

TEST(bytes_that_were_thrown_away_repeat_the_run_once) {
  enum { FAR = 1 << 20 };
  char byte = 0;
  adopt("");
  i64 fd = create("out");
  EXPECT(call(pwrite64, fd, "x", 1, FAR), 1);
  EXPECT_END(call(pread64, fd, &byte, 1, FAR), STATUS_UNSUPPORTED, REASON_AGAIN);
  restore_kernel();
  fd = create("out");
  EXPECT(call(pwrite64, fd, "x", 1, FAR) + call(pread64, fd, &byte, 1, FAR), 2);
  EXPECT(byte, 'x');
}

TEST(what_start_up_wrote_is_there_for_every_run) {
  start();
  i64 fd = create("out");
  EXPECT(call(write, fd, "head", 4), 4);
  save("");
  for (int round = 0; round < 2; round++) {
    EXPECT(call(write, fd, "er", 2) + call(pwrite64, fd, "r", 1, 0), 3);
    EXPECT(holds("out", "reader"), true);
    restore_kernel();
    EXPECT(holds("out", "head"), true);
  }
}

static void look_around(void) {
  struct stat s;
  EXPECT(holds("settings", "text"), true);
  EXPECT(call(stat, "/dev/null", &s) + call(access, "/etc", R_OK), 0);
  EXPECT(call(open, "/etc/no such file", O_RDONLY), -ENOENT);
  EXPECT(call(write, create("out"), "x", 1), 1);
  restore_kernel();
}

// In strict mode, almost any real call kills.
TEST(a_second_run_makes_no_real_call) {
  EXPECT(system("printf text > settings"), 0);
  adopt("");
  look_around();
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT)) EXPECT(errno, EINVAL); // a container may have a filter already
  look_around();
  sys(exit, 0);
}
