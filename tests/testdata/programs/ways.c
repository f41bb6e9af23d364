// Gets to its parser in one of many ways: "ways WAY INPUT [PATH]". With -DPLUGIN it is only the parser, and with
// -DHOST a library that loads that.
#include "../cases/case.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <spawn.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define CHECK(condition) ((condition) ? (void)0 : exit(__LINE__))

#ifndef HOST
// Only coverage leads to the goal, and to the crash behind it.
KEEP void parse(const volatile char *text) {
  static int calls;
  if (calls++) abort(); // an earlier run has shown through
  if (text[0] != 'P' || text[1] != 'a' || text[2] != 's' || text[3] != 's') return;
  GOAL;
  if (text[4] == '!') *(volatile int *)0 = 0;
}
#endif

#ifdef LAZY
void defined_nowhere(void);
void never_called(void) { defined_nowhere(); }
#endif

#ifdef HOST
void run_plugin(const char *name, const char *text) {
  void *plugin = dlopen(name, RTLD_LAZY);
  CHECK(plugin);
  ((void (*)(const char *))dlsym(plugin, "parse"))(text);
  if (text[1] == 'x') dlclose(plugin);
}

void work(void) {
  for (int i = 0; i < 3000000; i++) sink++;
}
#elif !defined PLUGIN
__attribute__((weak)) void run_plugin(const char *name, const char *text), work(void);

static char **words;
static bool is(const char *way) { return !strcmp(words[1], way); }

static void drop_root(void) {
  enum { NOBODY = 65534 };
  if (getuid() != 0) return;
  CHECK(!setgroups(0, NULL) && !setgid(NOBODY) && !setuid(NOBODY) && setuid(0) && geteuid() == NOBODY);
}

static void enter_jail(void) {
  if (getuid() != 0) return;
  CHECK(!chroot("/usr/share") && !chdir("/") && access("/usr/share", F_OK));
}

static void detach_by_hand(void) {
  int child = fork();
  if (child) _exit(printf("%d\n", child) < 0 || fflush(stdout));
  setsid();
  if (fork()) _exit(0);
}

static void execute(char *path, char *way) {
  execv(path, (char *[]){path, way, words[2], NULL});
  CHECK(false);
}

static void spawn(char *path) {
  int child, status;
  CHECK(!posix_spawn(&child, path, NULL, NULL, (char *[]){path, "plain", words[2], NULL}, environ));
  waitpid(child, &status, 0);
}

static void run_in_shell(const char *path) {
  char line[1024];
  snprintf(line, sizeof line, "%s plain %s", path, words[2]);
  sink = system(line);
}

static void reserve(int protection, int flags) {
  char *room = mmap(NULL, 8L << 30, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  CHECK(room != MAP_FAILED && !mprotect(room, 8L << 30, PROT_READ | PROT_WRITE));
  room[1L << 32] = 1;
}

static bool has_settings(const char *folder) { return !faccessat(open(folder, O_RDONLY), "ways.conf", R_OK, 0); }

static void before_input(void) {
  if (is("user-first")) drop_root();
  if (is("daemon-first")) CHECK(!daemon(1, 0));
  if (is("detach-first")) detach_by_hand();
  if (is("again-first")) execute("/proc/self/exe", "plain");
  if (is("by-name-first")) execute(words[0], "again-first");
  if (is("exec-first")) execute(words[3], "plain");
  if (is("spawn-first")) spawn(words[3]), exit(0);
  if (is("reserve-first")) reserve(PROT_READ | PROT_WRITE, MAP_NORESERVE);
  if (is("open-up-first")) reserve(PROT_NONE, MAP_NORESERVE);
  if (is("home")) CHECK(has_settings(getenv("HOME")));
  if (is("variable")) CHECK(getenv("WAYS"));
  if (is("response")) CHECK(*words[2]++ == '@');
}

static void after_input(void) {
  if (is("user")) drop_root();
  if (is("jail")) enter_jail(), drop_root();
  if (is("daemon")) CHECK(!daemon(0, 0));
  if (is("detach")) detach_by_hand();
  if (is("again")) execute("/proc/self/exe", "plain");
  if (is("exec")) execute(words[3], "plain");
  if (is("spawn")) spawn(words[3]), exit(0);
  if (is("shell")) run_in_shell(words[3]), exit(0);
  if (is("reserve") && in[0] == 'P') reserve(PROT_READ | PROT_WRITE, MAP_NORESERVE);
  if (is("plugin")) in[0] == 'P' ? run_plugin(words[3], TEXT) : (void)0, exit(0);
  if (is("work")) work();
  if (is("settings")) sink = access("ways.conf", R_OK);
  if (is("rare-call")) unshare(0);
}

int main(int argc, char **argv) {
  words = argv;
  before_input();
  load(argc > 2 ? argv[2] : "/dev/stdin");
  after_input();
  parse(TEXT);
}
#endif
