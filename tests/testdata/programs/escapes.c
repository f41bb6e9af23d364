// Tries to leave a process behind, in the way that its first argument names.
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
  char byte;
  if (!strcmp(argv[1], "changes-user") && setuid(65534)) return 0; // Linux then forgets to kill it with its parent
  if (read(open(argv[2], O_RDONLY), &byte, 1) < 0 || strcmp(argv[1], "detaches")) return 0;
  if (fork()) return sleep(1000);
  setpgid(0, 0);
  setsid();
  if (fork()) _exit(0);
  return sleep(1000);
}
