// Forking, and emptying folders.
#include "unit.h"

#include <pthread.h>
#include <sys/wait.h>

// The upper half of a pointer in the thread's block is 32767, which is also a process id.
TEST(a_fork_changes_only_the_cached_id) {
  enum { UNUSED_WORD = 0x200 / sizeof(i32) }; // in glibc's padding
  i32 *block = (i32 *)pthread_self();
  i32 parent = getpid();
  block[UNUSED_WORD] = parent;
  i64 id = fork_process();
  if (!id) {
    EXPECT(block[UNUSED_WORD], parent);
    raise(SIGTERM);
    _exit(0);
  }
  int status;
  EXPECT(waitpid(id, &status, 0), id);
  EXPECT(status, SIGTERM);
}

TEST(emptying_keeps_the_input_and_follows_no_link) {
  EXPECT(system("mkdir -p outside run/a/b; touch outside/kept run/input run/a/b/input; ln -s ../outside run/link"), 0);
  strcat((char *)setup.folder, "/run");
  strcat(strcpy((char *)setup.input_path, (char *)setup.folder), "/input");
  EXPECT(empty_scratch(), true);
  EXPECT(system("test -f outside/kept && test \"$(ls run)\" = input"), 0);
}

TEST(an_input_in_a_subfolder_is_kept_and_made_anew) {
  strcat(strcpy((char *)setup.input_path, (char *)setup.folder), "/conf/job");
  set_input("text");
  EXPECT(write_input(), 0);
  EXPECT(system("touch job conf/other conf/job2"), 0);
  empty_scratch();
  EXPECT(system("test \"$(find . -type f)\" = ./conf/job && rm conf/job && mkdir -p conf/job/inside"), 0);
  EXPECT(write_input(), 0);
  EXPECT(system("test $(cat conf/job) = text"), 0);
}

TEST(emptying_tells_of_what_lies_too_deep) {
  EXPECT(system("mkdir -p $(seq -s / 40)"), 0);
  EXPECT(empty_scratch(), false);
}
