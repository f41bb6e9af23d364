// Gives each program a new process on the real kernel. To fork costs far less than to start the file again.
#include "interpreter.h"

#include <fcntl.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHANNEL_FD = 3, REQUEST_FD, REPLY_FD };

// The descriptors are those that an executor gives: one open /dev/null, and perhaps the input.
static void prepare_child(const char *input) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (int fd = 0; fd <= REPLY_FD; fd++) close(fd);
  open("/dev/null", O_RDWR);
  dup2(STDIN_FILENO, STDOUT_FILENO);
  dup2(STDIN_FILENO, STDERR_FILENO);
  if (!input) return;
  close(STDIN_FILENO);
  open(input, O_RDONLY);
}

// Forks for each byte that the test sends, and replies with the child's wait status. Only a child returns.
struct channel *serve(const char *input) {
  struct channel *channel = mmap(NULL, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED, CHANNEL_FD, 0);
  char request;
  while (channel != MAP_FAILED && read(REQUEST_FD, &request, 1) == 1) {
    pid_t child = fork();
    if (child == 0) {
      prepare_child(input);
      return channel;
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child) break;
    if (write(REPLY_FD, &status, sizeof status) != sizeof status) break;
  }
  _exit(1);
}
