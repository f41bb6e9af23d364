// The program's limits on resources, and its priority. A real process cannot take back what it has given up.
#include "../run/process.h"
#include "file.h"
#include "process.h"

#include <sys/resource.h>

enum { NICEST = 19, GREEDIEST = -20 };

static struct rlimit first_limits[RLIM_NLIMITS];
static RESTORED const struct rlimit *limits;
static RESTORED u64 locked_size; // no less than is really locked
static RESTORED i32 niceness;

// The kernel gives a priority as a positive number, so that it is no error.
static i64 encoded(i32 nice) { return NICEST + 1 - nice; }

void adopt_limits(void) {
  for (u32 i = 0; i < RLIM_NLIMITS; i++) sys(getrlimit, i, &first_limits[i]);
  limits = first_limits;
  niceness = encoded(sys(getpriority, PRIO_PROCESS, 0));
}

u64 soft_limit(u32 resource) { return limits[resource].rlim_cur; }

// A run cannot meet these. It makes no process and no core file, and its timeout comes before a limit on its time.
static bool is_only_noted(u32 resource, u64 soft) {
  switch (resource) {
  case RLIMIT_CPU: return soft > control->timeout_millis / MILLIS_PER_SECOND;
  case RLIMIT_NPROC: return identity.user.real == 0; // it counts threads, but does not bind root
  case RLIMIT_FSIZE: // this kernel's own files are held to it
  case RLIMIT_CORE:
  case RLIMIT_RSS:
  case RLIMIT_LOCKS:
  case RLIMIT_MEMLOCK:
  case RLIMIT_MSGQUEUE:
  case RLIMIT_NICE:
  case RLIMIT_RTPRIO:
  case RLIMIT_RTTIME: return true;
  }
  return false;
}

static void undo_descriptor_limit(u64 soft, u64 unused) {
  (void)unused;
  descriptor_limit = soft;
}

// Returns an error, or 0 once the new limit binds the program.
static i64 enforce(u32 resource, struct rlimit new, u64 number) {
  struct rlimit old = limits[resource];
  bool needs_more = new.rlim_max > old.rlim_max || (starting_up && new.rlim_cur > old.rlim_cur);
  if (resource == RLIMIT_NOFILE && !needs_more) { // the real one stays, since the runtime has descriptors too
    on_undo(undo_descriptor_limit, descriptor_limit, 0);
    descriptor_limit = new.rlim_cur;
    return 0;
  }
  if (resource != RLIMIT_NOFILE && (new.rlim_cur == old.rlim_cur || is_only_noted(resource, new.rlim_cur))) return 0;
  if (!starting_up || resource == RLIMIT_CPU) step_aside(REASON_SYSCALL, number); // that would count all runs' time
  i64 error = sys(setrlimit, resource, &new);
  if (resource == RLIMIT_NOFILE) adopt_descriptor_limit();
  if (resource == RLIMIT_STACK) read_stack_limit();
  return error;
}

static i64 set_limit(u32 resource, struct rlimit new, u64 number) {
  if (resource >= RLIM_NLIMITS || new.rlim_cur > new.rlim_max) return -EINVAL;
  if (new.rlim_max > limits[resource].rlim_max && !has_capability(CAP_SYS_RESOURCE)) return -EPERM;
  i64 error = enforce(resource, new, number);
  if (error) return error;
  struct rlimit *changed = copy(allocate_raw(sizeof first_limits), limits, sizeof first_limits);
  changed[resource] = new;
  limits = changed;
  return 0;
}

i64 sys_getrlimit(const struct call *c) {
  u32 resource = c->arg[0];
  return resource < RLIM_NLIMITS ? copy_out(c->arg[1], &limits[resource], sizeof *limits) : -EINVAL;
}

i64 sys_setrlimit(const struct call *c) {
  struct rlimit new;
  return copy_in(&new, c->arg[1], sizeof new) ?: set_limit(c->arg[0], new, c->number);
}

i64 sys_prlimit64(const struct call *c) {
  u32 resource = c->arg[1];
  struct rlimit new;
  if (c->arg[2] && copy_in(&new, c->arg[2], sizeof new)) return -EFAULT;
  if (!means_own_task(c->arg[0])) step_aside(REASON_PROCESS, c->number);
  if (resource >= RLIM_NLIMITS) return -EINVAL;
  struct rlimit old = limits[resource];
  i64 error = c->arg[2] ? set_limit(resource, new, c->number) : 0;
  return error || !c->arg[3] ? error : copy_out(c->arg[3], &old, sizeof old);
}

// Nothing is really locked. Near the limit, only Linux knows which pages were locked already.
i64 sys_mlock(const struct call *c) {
  u64 start = page_down(c->arg[0]), size = page_up(c->arg[0] % PAGE_SIZE + c->arg[1]);
  if (c->number == SYS_mlock2 && (u32)c->arg[2] & ~MLOCK_ONFAULT) return -EINVAL;
  locked_size += size;
  bool surely_fits = has_capability(CAP_IPC_LOCK) || locked_size < soft_limit(RLIMIT_MEMLOCK);
  if (!is_user_range(c->arg[0], c->arg[1]) || !surely_fits) step_aside(REASON_LIMIT, c->number);
  return memory->is_mapped(start, size) ? 0 : -ENOMEM;
}

static bool means_self(const struct call *c) { return (u32)c->arg[0] == PRIO_PROCESS && means_own_task(c->arg[1]); }

i64 sys_getpriority(const struct call *c) { return means_self(c) ? encoded(niceness) : pass(c); }

i64 sys_setpriority(const struct call *c) {
  if (!means_self(c)) step_aside(REASON_PROCESS, c->number);
  i32 wanted = MAX(MIN((i32)c->arg[2], NICEST), GREEDIEST);
  bool is_allowed = has_capability(CAP_SYS_NICE) || (u64)encoded(wanted) <= soft_limit(RLIMIT_NICE);
  if (wanted < niceness && !is_allowed) return -EACCES;
  niceness = wanted;
  return 0;
}
