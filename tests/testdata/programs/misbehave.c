// Does whatever its first argument names, to the input file that is its second.
#include "../cases/case.h"
#include <arpa/inet.h>
#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "../../../trampolines/rt/abi.h"

KEEP void goal(void) { GOAL; }
KEEP void on_fault(int number) { _exit(1); }
KEEP void first_bug(void) { *(volatile int *)8 = 1; }
KEEP void second_bug(void) { abort(); }

// Clears all of its variables, as a wild write might.
KEEP void wreck_runtime(void) {
  const Elf64_Ehdr *runtime = (void *)RUNTIME_ADDR;
  const Elf64_Phdr *segment = (void *)(RUNTIME_ADDR + runtime->e_phoff);
  while (!(segment->p_flags & PF_W)) segment++;
  memset((void *)(RUNTIME_ADDR + segment->p_vaddr), 0, segment->p_memsz);
  _exit(0);
}

int main(int argc, char **argv) {
  const char *mode = argv[1];
  if (!strcmp(mode, "dies")) abort();
  if (!strcmp(mode, "ignores")) return fputs("nothing to do\n", stderr), 4;
  if (!strcmp(mode, "hides")) signal(SIGSEGV, on_fault);
  load(!strcmp(mode, "fixed") ? "data.cfg" : argv[2]);
  if (!strcmp(mode, "deletes")) unlink(argv[2]);
  if (!strcmp(mode, "writes")) {
    FILE *file = fopen(argv[3], "w");
    if (file) fputs("changed", file), fclose(file);
    chmod(argv[3], 0777), truncate(argv[3], 1);
    if (!file) unlink(argv[3]);
  }
  if (!strcmp(mode, "connects")) {
    struct sockaddr_in server = {AF_INET, htons(atoi(argv[3])), {htonl(INADDR_LOOPBACK)}};
    if (connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&server, sizeof server) == 0) goal();
    return 0;
  }
  if (!strcmp(mode, "lingers") && !fork()) for (;;) pause();
  if (in[0] == 'g' && in[1] == 'o') goal();
  if (!strcmp(mode, "hangs") && in[0] == 'H') for (;;) sink++;
  if (!strcmp(mode, "allocates") && in[0] == 'M') for (;;) sink = (long)memset(malloc(1 << 20), 1, 1 << 20);
  if (!strcmp(mode, "wrecks") && in[0] == 'M') wreck_runtime();
  if ((!strcmp(mode, "crashes") || !strcmp(mode, "hides")) && in[0] == 'S') first_bug();
  if (!strcmp(mode, "crashes") && in[0] == 'T') second_bug();
  return 0;
}
