// Calls on the address space.
#include "file.h"

bool maps_no_file(const struct call *c) { return c->arg[3] & MAP_ANONYMOUS; }

i64 sys_mmap(const struct call *c) {
  struct mapping m = {
      .addr = c->arg[0],
      .size = c->arg[1],
      .prot = c->arg[2],
      .flags = c->arg[3],
      .offset = c->arg[5],
      .real = -1,
  };
  if (m.offset % PAGE_SIZE) return -EINVAL;
  // A server shares memory with its workers, of which only one runs on.
  if (maps_no_file(c) && starting_up && setup.channel.socket && (m.flags & MAP_TYPE) == MAP_SHARED) m.flags ^= MAP_SHARED | MAP_PRIVATE;
  if (maps_no_file(c)) return memory->map(&m);
  struct file *f = usable_file_of(c->arg[4]);
  if (!f) return -EBADF;
  if (f->ops->map) return f->ops->map(f, &m);
  if (m.flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) step_aside(REASON_MEMORY, c->number); // the real layout is not the program's
  m.real = sys(open, "/dev/null", (f->flags & O_ACCMODE)); // it cannot be mapped either, so Linux picks the error
  i64 error = map_for_real(&m);
  sys(close, m.real);
  return error;
}

i64 sys_brk(const struct call *c) { return memory->brk(c->arg[0]); }
i64 sys_munmap(const struct call *c) { return memory->unmap(c->arg[0], c->arg[1]); }
i64 sys_mremap(const struct call *c) { return memory->remap(c); }
i64 sys_mprotect(const struct call *c) { return memory->protect(c->arg[0], c->arg[1], c->arg[2]); }
i64 sys_madvise(const struct call *c) { return memory->advise(c->arg[0], c->arg[1], (u32)c->arg[2]); }

// Whether a file has reached the disk cannot be seen from inside the run.
i64 sys_msync(const struct call *c) {
  u32 flags = c->arg[2], both = MS_ASYNC | MS_SYNC;
  if (c->arg[0] % PAGE_SIZE || flags & ~(both | MS_INVALIDATE) || (flags & both) == both) return -EINVAL;
  return memory->is_mapped(c->arg[0], c->arg[1]) ? 0 : -ENOMEM;
}

// Nor can whether a page is locked.
i64 sys_munlock(const struct call *c) {
  if (!is_user_range(c->arg[0], c->arg[1])) step_aside(REASON_MEMORY, c->number);
  return memory->is_mapped(page_down(c->arg[0]), c->arg[0] % PAGE_SIZE + c->arg[1]) ? 0 : -ENOMEM;
}
