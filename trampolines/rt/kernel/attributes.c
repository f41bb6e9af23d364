// What a thread can ask or set about itself.
#include "file.h"
#include "thread.h"

#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sys/prctl.h>

i64 sys_gettid(const struct call *c) {
  (void)c;
  return current->id;
}

i64 sys_set_tid_address(const struct call *c) {
  current->cleared_id = c->arg[0];
  return current->id;
}

i64 sys_set_robust_list(const struct call *c) {
  if (c->arg[1] != sizeof(struct robust_list_head)) return -EINVAL;
  current->robust_list = c->arg[0];
  return 0;
}

i64 sys_get_robust_list(const struct call *c) {
  u32 id = c->arg[0];
  if (id && !is_own_task(id)) step_aside(REASON_PROCESS, c->number);
  const struct thread *t = id ? find_thread(id) : current;
  if (!t) return -ESRCH;
  if (copy_out(c->arg[2], &(u64){sizeof(struct robust_list_head)}, sizeof(u64))) return -EFAULT;
  return copy_out(c->arg[1], &t->robust_list, sizeof t->robust_list);
}

// The first thread may have registered before we came, so its area stays the real kernel's.
// Another's is told its processor once. glibc ends the program if this call fails in a new thread.
i64 sys_rseq(const struct call *c) {
  enum { AREA_SIZE = 32 };
  if (current == &first_thread && starting_up) return pass(c);
  bool is_usual = c->arg[0] % AREA_SIZE == 0 && (u32)c->arg[1] >= AREA_SIZE && !(u32)c->arg[2];
  if (current == &first_thread || current->sequences || !is_usual) step_aside(REASON_SYSCALL, c->number);
  static u32 processor_id = ~0U;
  if (processor_id == ~0U) sys(getcpu, &processor_id);
  if (copy_out(c->arg[0], (u32[]){processor_id, processor_id}, 2 * sizeof(u32))) step_aside(REASON_SYSCALL, c->number);
  current->sequences = c->arg[0];
  return 0;
}

// Takes PR_SET_NAME and PR_GET_NAME.
i64 name_thread(const struct call *c) {
  if ((u32)c->arg[0] == PR_GET_NAME) return copy_out(c->arg[1], current->name, sizeof current->name);
  char name[sizeof current->name] = "";
  if (copy_text_in(name, c->arg[1], sizeof name - 1) == -EFAULT) return -EFAULT;
  zero(current->name, sizeof name);
  for (u32 i = 0; name[i]; i++) current->name[i] = name[i];
  return 0;
}

// Every switch between threads is a barrier. Each private command needs the registration that has the next bit.
i64 sys_membarrier(const struct call *c) {
  enum {
    PRIVATE = MEMBARRIER_CMD_PRIVATE_EXPEDITED | MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE,
    GLOBAL = MEMBARRIER_CMD_GLOBAL | MEMBARRIER_CMD_GLOBAL_EXPEDITED,
    KNOWN = PRIVATE | PRIVATE << 1 | GLOBAL | MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED,
  };
  static RESTORED u32 registered;
  u32 command = c->arg[0];
  if (command & ~KNOWN) step_aside(REASON_SYSCALL, c->number);
  i64 offered = sys(membarrier, MEMBARRIER_CMD_QUERY, c->arg[1]);
  if (failed(offered) || command == MEMBARRIER_CMD_QUERY) return offered;
  if (command & (command - 1) || !(command & offered)) return -EINVAL;
  if (command & PRIVATE) return registered & command << 1 ? 0 : -EPERM;
  registered |= command;
  return 0;
}
