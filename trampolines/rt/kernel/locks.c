// Locks on files. They bind only the program itself, whose open files can still stand in each other's way.
#include "paths.h"

#include <sys/file.h>

static const u64 last_byte = INT64_MAX;

struct lock {
  struct node *node;
  const struct file *owner; // NULL for the process
  u64 first, last;
  u16 type;       // F_RDLCK or F_WRLCK
  bool is_flock;  // those never meet the others
  struct lock *next;
};

static RESTORED struct lock *locks, *unused;

static bool is_same_kind(const struct lock *a, const struct lock *b) { return a->node == b->node && a->is_flock == b->is_flock; }
static bool overlap(const struct lock *a, const struct lock *b) { return a->first <= b->last && b->first <= a->last; }

static bool conflict(const struct lock *a, const struct lock *b) {
  return is_same_kind(a, b) && a->owner != b->owner && overlap(a, b) && (a->type == F_WRLCK || b->type == F_WRLCK);
}

static const struct lock *obstacle_after(const struct lock *start, const struct lock *wanted) {
  while (start && !conflict(start, wanted)) start = start->next;
  return start;
}

static void add(struct lock added) {
  struct lock *l = unused ?: allocate(sizeof *l);
  unused = l->next;
  *l = added;
  l->next = locks;
  locks = l;
}

static struct lock take_out(struct lock **link) {
  struct lock *l = *link, taken = *l;
  *link = l->next;
  l->next = unused;
  unused = l;
  return taken;
}

static struct lock **find_touching(const struct lock *range, bool joins) {
  for (struct lock **link = &locks; *link; link = &(*link)->next) {
    const struct lock *l = *link;
    if (!is_same_kind(l, range) || l->owner != range->owner) continue;
    bool is_neighbour = l->last + 1 == range->first || range->last + 1 == l->first;
    if (joins ? is_neighbour && l->type == range->type : overlap(l, range)) return link;
  }
  return NULL;
}

// Removes a range from its owner's locks.
static void unlock(const struct lock *range) {
  for (struct lock **link = find_touching(range, false); link; link = find_touching(range, false)) {
    struct lock before = take_out(link), after = before;
    before.last = range->first - 1;
    after.first = range->last + 1;
    if (before.first < range->first) add(before);
    if (after.last > range->last) add(after);
  }
}

static i64 set_lock(struct lock wanted, bool waits) {
  if (wanted.type != F_UNLCK && obstacle_after(locks, &wanted)) return waits ? NOT_YET : -EAGAIN;
  unlock(&wanted);
  if (wanted.type == F_UNLCK) return 0;
  for (struct lock **link = find_touching(&wanted, true); link; link = find_touching(&wanted, true)) {
    struct lock neighbour = take_out(link);
    wanted.first = MIN(wanted.first, neighbour.first);
    wanted.last = MAX(wanted.last, neighbour.last);
  }
  add(wanted);
  return 0;
}

static struct lock whole(const struct file *f, const struct file *owner, bool is_flock) {
  return (struct lock){.node = f->node, .owner = owner, .last = last_byte, .is_flock = is_flock};
}

// A process loses its locks on a file when it closes any descriptor of it.
void drop_process_locks(struct file *f) {
  if (!locks || f->flags & O_PATH) return;
  struct lock all = whole(f, NULL, false);
  unlock(&all);
}

void drop_file_locks(struct file *f) {
  if (!locks) return;
  struct lock ranges = whole(f, f, false), flock = whole(f, f, true);
  unlock(&ranges);
  unlock(&flock);
}

i64 sys_flock(const struct call *c) {
  u32 how = c->arg[1] & ~LOCK_NB;
  if (how & LOCK_MAND) step_aside(REASON_SYSCALL, c->number);
  if (how != LOCK_SH && how != LOCK_EX && how != LOCK_UN) return -EINVAL;
  const struct file *f = usable_file_of(c->arg[0]);
  if (!f) return -EBADF;
  if (f->ops->flush != drop_process_locks) step_aside(REASON_SYSCALL, c->number);
  struct lock wanted = whole(f, f, true);
  unlock(&wanted); // Linux gives up the old lock even if it cannot have the new one
  wanted.type = how == LOCK_SH ? F_RDLCK : F_WRLCK;
  return how == LOCK_UN ? 0 : set_lock(wanted, !(c->arg[1] & LOCK_NB));
}

static i64 read_range(struct file *f, const struct flock *given, struct lock *l) {
  if (given->l_whence < SEEK_SET || given->l_whence > SEEK_END) return -EINVAL;
  if (given->l_whence != SEEK_SET && !is_regular(f->node)) step_aside(REASON_SYSCALL, SYS_fcntl);
  i64 start = 0;
  if (given->l_whence == SEEK_CUR) start = f->offset;
  if (given->l_whence == SEEK_END) start = file_size(f->node);
  if (given->l_start > INT64_MAX - start) return -EOVERFLOW;
  start += given->l_start;
  if (start < 0 || (given->l_len < 0 && start + given->l_len < 0)) return -EINVAL;
  if (given->l_len > 0 && given->l_len - 1 > INT64_MAX - start) return -EOVERFLOW;
  l->first = start + MIN(given->l_len, 0);
  if (given->l_len) l->last = start + MAX(given->l_len, 0) - 1;
  l->type = given->l_type;
  return l->type == F_RDLCK || l->type == F_WRLCK || l->type == F_UNLCK ? 0 : -EINVAL;
}

static i64 test_lock(const struct lock *wanted, struct flock *answer, u64 to) {
  const struct lock *found = obstacle_after(locks, wanted);
  if (found && obstacle_after(found->next, wanted)) step_aside(REASON_SYSCALL, SYS_fcntl); // Linux has its own order
  answer->l_type = found ? found->type : F_UNLCK;
  if (found) {
    answer->l_whence = SEEK_SET;
    answer->l_start = found->first;
    answer->l_len = found->last == last_byte ? 0 : found->last - found->first + 1;
    answer->l_pid = found->owner ? -1 : (i32)process_id;
  }
  return copy_out(to, answer, sizeof *answer);
}

i64 command_by_node(struct file *f, const struct call *c) {
  u32 command = c->arg[1];
  bool by_file = command == F_OFD_GETLK || command == F_OFD_SETLK || command == F_OFD_SETLKW;
  bool tests = command == F_GETLK || command == F_OFD_GETLK;
  if (f->flags & O_PATH) return -EBADF;
  if (command == F_GETPIPE_SZ || command == F_SETPIPE_SZ) return -EBADF;
  if (!(by_file || tests || command == F_SETLK || command == F_SETLKW)) step_aside(REASON_SYSCALL, c->number);
  struct flock given;
  if (copy_in(&given, c->arg[2], sizeof given)) return -EFAULT;
  if (tests && given.l_type == F_UNLCK && by_file) step_aside(REASON_SYSCALL, c->number); // versions of Linux differ
  if (tests && given.l_type != F_RDLCK && given.l_type != F_WRLCK && !by_file) return -EINVAL;
  struct lock wanted = whole(f, by_file ? f : NULL, false);
  i64 error = read_range(f, &given, &wanted);
  if (error) return error;
  if (!tests && ((wanted.type == F_RDLCK && !is_readable(f)) || (wanted.type == F_WRLCK && !is_writable(f)))) return -EBADF;
  if (by_file && given.l_pid) return -EINVAL;
  return tests ? test_lock(&wanted, &given, c->arg[2]) : set_lock(wanted, command == F_SETLKW || command == F_OFD_SETLKW);
}
