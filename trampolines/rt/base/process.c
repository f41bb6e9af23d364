// Forks a program behind the back of its C library.
#include "base.h"

#include <asm/prctl.h>
#include <linux/sched.h>
#include <sys/prctl.h>

// The kernel reads the mask before it rejects the bad first argument, which makes a test that cannot fault.
bool page_is_readable(u64 page) {
  return page && page < USER_END && sys(rt_sigprocmask, -1, page, 0, sizeof(signal_set)) != -EFAULT;
}

_Noreturn void give_up(const char *message) {
  enum { CANNOT_RUN = 127 };
  u64 size = 0;
  while (message[size]) size++;
  sys(write, 2, message, size);
  exit_process(CANNOT_RUN);
}

static bool holds(const i32 *word, i32 id) { return page_is_readable(page_down((u64)word)) && *word == id; }

// The C library keeps its thread's id in the thread's control block, and raise would signal the parent by it.
// Any other word there may equal the id by chance, so only the places that are known to be for it are looked at.
static i32 *find_cached_id(i32 *registered, i32 id) {
  static const u16 offsets[] = {0x2d0, 0x30, 0x38}; // glibc, musl, and musl before 1.2.1
  u8 *block = NULL;
  sys(arch_prctl, ARCH_GET_FS, &block);
  if (!block) return NULL;
  if (holds(registered, id)) return registered;
  for (u64 i = 0; i < LENGTH(offsets); i++)
    if (holds((i32 *)(block + offsets[i]), id)) return (i32 *)(block + offsets[i]);
  return NULL;
}

i64 fork_process(void) {
  i32 *registered = NULL; // the word that the kernel clears when the thread ends
  sys(prctl, PR_GET_TID_ADDRESS, &registered);
  i32 parent = sys(getpid);
  i32 *cached = find_cached_id(registered, parent);
  i64 id = sys(clone, SIGCHLD | (registered ? CLONE_CHILD_CLEARTID : 0), NULL, NULL, registered);
  if (id || !cached) return id;
  cached[0] = sys(getpid);
  if (cached[1] == parent && (u64)cached % sizeof(u64) == 0 && cached == registered)
    cached[1] = cached[0]; // glibc before 2.25 keeps the process id beside it
  return 0;
}
