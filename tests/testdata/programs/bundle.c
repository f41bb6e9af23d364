// Prints the data that was appended to its own file, found in the way that its argument names.
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static size_t end_of_image(const char *file) {
  const Elf64_Ehdr *header = (const void *)file;
  if (header->e_shnum) return header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
  const Elf64_Phdr *segments = (const void *)(file + header->e_phoff);
  size_t end = 0;
  for (const Elf64_Phdr *p = segments; p < segments + header->e_phnum; p++)
    if (p->p_type == PT_LOAD) end = p->p_offset + p->p_filesz;
  return end;
}

int main(int argc, char **argv) {
  int fd = open("/proc/self/exe", O_RDONLY);
  size_t size = lseek(fd, 0, SEEK_END);
  const char *file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
  size_t start = strcmp(argv[1], "image") == 0 ? end_of_image(file) : size - 7;
  printf("%.*s", (int)(size - start), file + start);
  if (start < size) printf(" at %zu in its page", start % 4096);
  return getchar() == 1;
}
