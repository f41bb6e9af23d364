// The short way of characters to the sink. Here glibc's own way leads to a real pipe, which shows who took it.
#include "unit.h"

#include "../../rt/kernel/paths.h"
#include "../../rt/snapshot/glibc.h"

#include <link.h>
#include <pthread.h>

static int pipe_ends[2];

static void start(void) {
  static struct header header;
  static struct area everything = {.end = USER_END, .prot = PROT_RW};
  EXPECT(write_input(), 0);
  start_kernel();
  install(2, new_node_file(&sink_ops, node_at("/dev/null"), O_WRONLY), false);
  header = (struct header){.addr = (u64)&header, .dynamic = (u64)_DYNAMIC};
  modules[0].header = &header;
  layout.areas = (struct areas){.list = &everything, .count = 1};
  shorten_printing();
  EXPECT(syscall(SYS_pipe2, pipe_ends, O_NONBLOCK), 0);
  dup2(pipe_ends[1], 2);
  fputc('a', stderr); // glibc sets the stream up
}

static bool glibc_wrote(const char *want) {
  char got[16] = {0};
  return read(pipe_ends[0], got, sizeof got - 1) >= 0 && !strcmp(got, want);
}

TEST(characters_go_the_short_way) {
  start();
  EXPECT(fputc('b', stderr), 'b');
  EXPECT(putc(-1, stderr), 0xff);
  EXPECT(fputc_unlocked('c', stderr), 'c');
  EXPECT(__overflow(stderr, 'd'), 'd');
  EXPECT(__overflow(stderr, EOF), 0);
  EXPECT(glibc_wrote("a"), true);
}

TEST(the_short_way_leaves_the_stream_as_glibc_does) {
  start();
  FILE before = *stderr;
  fputc('b', stderr);
  fputc('a', stderr);
  EXPECT(memcmp(&before, stderr, sizeof before), 0);
}

TEST(another_file_gets_its_characters) {
  start();
  install(2, new_node_file(&sink_ops, node_at("/dev/null"), O_RDONLY), false);
  fputc('b', stderr);
  sys_close(&(struct call){.arg = {2}});
  fputc('c', stderr);
  EXPECT(glibc_wrote("abc"), true);
}

TEST(a_buffer_gets_its_characters) {
  static char buffer[256];
  start();
  setvbuf(stderr, buffer, _IOFBF, sizeof buffer);
  fputc('b', stderr);
  fflush(stderr);
  EXPECT(glibc_wrote("ab"), true);
}

static void *do_nothing(void *argument) { return argument; }

TEST(threads_go_the_long_way) {
  pthread_t thread;
  start();
  pthread_create(&thread, NULL, do_nothing, NULL);
  fputc('b', stderr);
  EXPECT(glibc_wrote("ab"), true);
}
