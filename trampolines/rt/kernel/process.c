// Calls about the process itself.
#include "process.h"

#include "../run/notices.h"

#include <sys/random.h>

u32 process_id;
static RESTORED bool is_daemon, id_was_seen, id_is_stale;
static RESTORED u64 random_state;

void note_process_id(void) { process_id = sys(getpid); }

bool means_own_task(u32 id) { return !id || is_own_task(id); }

// A child keeps the id of its parent, which is exact unless the program has seen that. Most servers have, and only log it.
// The status of the run is the parent's.
void become_child(void) {
  is_daemon = true;
  id_is_stale = id_was_seen && !setup.channel.socket;
}

i64 sys_getpid(const struct call *c) {
  if (id_is_stale) step_aside(REASON_PROCESS, c->number);
  id_was_seen = true;
  return process_id;
}

i64 sys_exit(const struct call *c) { end_run(STATUS_EXITED, is_daemon ? 0 : (u8)c->arg[0]); }

i64 sys_execve(const struct call *c) {
  char path[NOTICE_SIZE];
  if (!copy_text_in(path, c->arg[c->number == SYS_execveat], sizeof path)) note(NOTICE_EXEC, 0, path);
  step_aside(REASON_PROCESS, c->number);
}

// Every run draws the same numbers, so that hash seeds do not pass for new coverage.
i64 sys_getrandom(const struct call *c) {
  enum { MAX_SIZE = 1 << 20 };
  u64 to = c->arg[0], size = c->arg[1];
  u32 flags = c->arg[2], both = GRND_RANDOM | GRND_INSECURE;
  if (flags & ~(GRND_NONBLOCK | both) || (flags & both) == both) return -EINVAL;
  if (size > MAX_SIZE) step_aside(REASON_LIMIT, c->number);
  if (!is_user_range(to, size)) return -EFAULT;
  for (u64 done = 0; done < size;) {
    u8 bytes[64];
    u64 wanted = MIN(size - done, sizeof bytes);
    for (u64 i = 0; i < wanted; i++) bytes[i] = mix(mix(++random_state)) >> 24;
    u64 copied = copy_some_out(to + done, bytes, wanted);
    done += copied;
    if (copied < wanted) return done ? (i64)done : -EFAULT;
  }
  return size;
}
