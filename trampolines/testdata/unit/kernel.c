// The kernel, with no snapshot under it.
#include "calls.h"

#include <poll.h>
#include <sys/uio.h>

// Returns the end of a page after which nothing is mapped.
static char *edge(void) {
  char *pages = mmap(NULL, 2 * PAGE_SIZE, PROT_RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  munmap(pages + PAGE_SIZE, PAGE_SIZE);
  return pages + PAGE_SIZE;
}

TEST(start_up_touches_the_input_only_by_learning_from_it) {
  start();
  struct stat s;
  EXPECT(touches_input(CALL(open, "input")), true);
  EXPECT(touches_input(CALL(newfstatat, AT_FDCWD, "./input", &s)), true);
  EXPECT(touches_input(CALL(rename, "other", setup.input_path)), true);
  EXPECT(touches_input(CALL(access, "input")), false);
  EXPECT(touches_input(CALL(open, "other")), false);
  EXPECT(touches_input(CALL(open, edge())), false);
  EXPECT(touches_input(CALL(read, 0)), false);
}

TEST(start_up_touches_standard_input_only_by_learning_from_it) {
  setup.uses_stdin = true;
  EXPECT(write_input(), 0);
  EXPECT(dup2(open("input", O_RDONLY), 0), 0);
  close(3);
  start();
  EXPECT(touches_input(CALL(read, 0)), true);
  EXPECT(touches_input(CALL(open, "/dev/stdin")), true);
  EXPECT(touches_input(CALL(fcntl, 0, F_GETFD)), false);
  EXPECT(touches_input(CALL(mmap, 0, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, 0)), false);
  EXPECT(touches_input(CALL(mmap, 0, 1, PROT_READ, MAP_PRIVATE, 0)), true);
}

TEST(duplicates_share_the_offset_but_not_close_on_exec) {
  adopt("abcdef");
  char text[8] = "";
  i64 fd = call(open, "input", O_RDONLY | O_CLOEXEC);
  EXPECT(call(dup2, fd, 700), 700);
  EXPECT(call(read, fd, text, 2), 2);
  EXPECT(call(read, 700, text + 2, 5), 4);
  EXPECT(strcmp(text, "abcdef"), 0);
  EXPECT(call(fcntl, fd, F_GETFD), FD_CLOEXEC);
  EXPECT(call(fcntl, 700, F_GETFD), 0);
  EXPECT(call(write, fd, text, 1), -EBADF);
}

TEST(bad_pointers_give_errors) {
  adopt("abcdef");
  char *end = edge();
  i64 fd = call(open, "input", O_RDONLY);
  EXPECT(call(read, fd, end, 6), -EFAULT);
  EXPECT(call(read, fd, end - 2, 6), 2);
  EXPECT(call(read, fd, control, 1), -EFAULT);
  EXPECT(call(readv, fd, end, 1), -EFAULT);
  EXPECT(call(fstat, fd, end - 8), -EFAULT);
  EXPECT(call(open, end), -EFAULT);
  EXPECT(call(rt_sigaction, SIGINT, end, NULL, sizeof(signal_set)), -EFAULT);
  EXPECT(call(nanosleep, end), -EFAULT);
  EXPECT(call(poll, end, 1, 0), -EFAULT);
  EXPECT(call(open, strcpy(end - sizeof "input", "input")), fd + 1);
}

TEST(restoring_undoes_all) {
  umask(022);
  adopt("abcdef");
  i64 lowest_real = dup(0);
  close(lowest_real);
  for (int round = 0; round < 2; round++) {
    struct action old, ignore = {.handler = (u64)SIG_IGN};
    EXPECT(call(rt_sigaction, SIGINT, &ignore, &old, sizeof(signal_set)), 0);
    EXPECT(old.handler, SIG_DFL);
    EXPECT(call(umask, 077), 022);
    EXPECT(call(mkdir, "folder", 0700), 0);
    EXPECT(call(chdir, "folder"), 0);
    EXPECT(call(close, 0), 0);
    EXPECT(call(open, "made", O_CREAT | O_EXCL | O_WRONLY, 0600), 0);
    restore_kernel();
    EXPECT(fcntl(lowest_real, F_GETFD), -1);
    EXPECT(access("input", F_OK), 0);
  }
}

TEST(an_inherited_file_is_wound_back_and_never_written) {
  FILE *file = tmpfile();
  int fd = fileno(file);
  EXPECT(pwrite(fd, "xy", 2, 0), 2);
  adopt("");
  for (int round = 0; round < 2; round++) {
    char byte;
    EXPECT(call(read, fd, &byte, 1), 1);
    EXPECT(byte, 'x');
    restore_kernel();
  }
  EXPECT_END(call(write, fd, "z", 1), STATUS_UNSUPPORTED, REASON_FILES);
}

TEST(an_inherited_folder_is_not_listed) {
  int folder = open(".", O_RDONLY);
  adopt("");
  char listing[256];
  EXPECT_END(call(getdents64, folder, listing, sizeof listing), STATUS_UNSUPPORTED, REASON_STREAM);
}

TEST(a_wait_is_restarted_when_time_has_passed) {
  adopt("");
  struct timespec time = {2, 0};
  EXPECT(call(nanosleep, &time), 0);
  EXPECT(call(poll, NULL, 0, 500), 0);
  EXPECT(run->slept, 2500);
}

TEST(a_blocked_signal_waits) {
  adopt("");
  signal_set set = signal_bit(SIGTERM);
  EXPECT(call(rt_sigprocmask, SIG_BLOCK, &set, NULL, sizeof set), 0);
  EXPECT(call(kill, getpid(), SIGTERM), 0);
  EXPECT_END(call(rt_sigprocmask, SIG_UNBLOCK, &set, NULL, sizeof set), STATUS_CRASHED, SIGTERM);
}

TEST(what_cannot_be_exact_steps_aside) {
  adopt("abc");
  EXPECT_END(call(open, "input", O_RDONLY | O_DIRECT), STATUS_UNSUPPORTED, REASON_SYSCALL);
  EXPECT_END(call(open, "/proc/self/maps", O_RDONLY), STATUS_UNSUPPORTED, REASON_PROC);
  EXPECT_END(call(open, "/proc/self/../self/fd/0", O_RDONLY), STATUS_UNSUPPORTED, REASON_PROC);
  EXPECT_END(call(vfork), STATUS_UNSUPPORTED, REASON_PROCESS);
  EXPECT_END(emulate(&(struct call){.number = -1}), STATUS_UNSUPPORTED, REASON_SYSCALL);
}

TEST(what_start_up_allocated_is_put_back) {
  start();
  enum { SIZE = 5 * PAGE_SIZE };
  volatile u8 *block = allocate(SIZE);
  adopt_process();
  EXPECT(save_kernel(), true);
  for (int round = 0; round < 2; round++) {
    for (int at = 0; at < SIZE; at += 1000) {
      EXPECT(block[at], 0);
      block[at] = 1;
    }
    restore_kernel();
  }
}
