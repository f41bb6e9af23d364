// Asks the loader and the kernel about addresses.
#include "files.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <sys/syscall.h>
#include <unistd.h>

// Newer versions of glibc have this. It takes no lock, which a child might have inherited from another thread.
extern int _dl_find_object(void *address, struct dl_find_object *result) __attribute__((weak));

struct search {
  uintptr_t pc;
  struct loaded_file *file;
};

static int visit(struct dl_phdr_info *info, size_t size, void *data) {
  (void)size;
  const struct search *search = data;
  bool holds = false;
  *search->file = (struct loaded_file){info->dlpi_name, info->dlpi_addr, NULL};
  for (const Elf64_Phdr *p = info->dlpi_phdr; p < info->dlpi_phdr + info->dlpi_phnum; p++) {
    uintptr_t start = info->dlpi_addr + p->p_vaddr;
    if (p->p_type == PT_GNU_EH_FRAME) search->file->unwind_index = (const uint8_t *)start;
    if (p->p_type == PT_LOAD && search->pc - start < p->p_memsz) holds = true;
  }
  return holds;
}

bool find_file(const void *pc, struct loaded_file *file) {
  if (!_dl_find_object) return dl_iterate_phdr(visit, &(struct search){(uintptr_t)pc, file});
  struct dl_find_object found;
  if (_dl_find_object((void *)pc, &found)) return false;
  *file = (struct loaded_file){found.dlfo_link_map->l_name, found.dlfo_link_map->l_addr, found.dlfo_eh_frame};
  return true;
}

// The kernel reads a signal mask before it looks at what to do with it, so this call fails in one of two ways.
bool is_readable(const void *p) {
  enum { NO_SUCH_ACTION = -1, MASK_SIZE = 8 };
  uintptr_t page = (uintptr_t)p & -PAGE_SIZE;
  int saved = errno;
  bool readable = page && syscall(SYS_rt_sigprocmask, NO_SUCH_ACTION, page, NULL, MASK_SIZE) && errno == EINVAL;
  errno = saved;
  return readable;
}
