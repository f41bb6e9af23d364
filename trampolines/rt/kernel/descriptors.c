// The program's descriptors are numbers in a table of ours. So closing one costs
// nothing to undo, and the input and discarded output need no real file.
#include "events.h"
#include "thread.h"

#include <linux/close_range.h>
#include <sys/resource.h>

enum { FIRST_CAPACITY = 8, LEAST_ROOM_IN_LINUX = 64 };

struct descriptor {
  struct file *file;
  bool close_on_exec;
};

u64 descriptor_limit;
static RESTORED struct descriptor *table;
static RESTORED u32 capacity;
static RESTORED u32 first_free; // no lower number is

void adopt_descriptor_limit(void) {
  struct rlimit files = {0};
  sys(getrlimit, RLIMIT_NOFILE, &files);
  descriptor_limit = files.rlim_cur;
}

struct file *file_of(u64 fd) { return (u32)fd < capacity ? table[(u32)fd].file : NULL; }

struct file *usable_file_of(u64 fd) {
  struct file *f = file_of(fd);
  return f && !(f->flags & O_PATH) ? f : NULL;
}

i64 real_descriptor(u64 fd, enum effect effect, u64 number) {
  struct file *f = file_of(fd);
  return f ? f->ops->lend(f, effect, number) : -1;
}

i64 free_descriptor(u64 lowest) {
  while (file_of(first_free)) first_free++;
  u64 fd = MAX(lowest, first_free);
  while (file_of(fd)) fd++;
  return fd < descriptor_limit ? (i64)fd : -EMFILE;
}

i64 free_pair(int fds[2]) {
  fds[0] = free_descriptor(0);
  fds[1] = fds[0] < 0 ? fds[0] : free_descriptor(fds[0] + 1);
  return MIN(fds[1], 0);
}

u32 descriptor_room(void) { return MAX(capacity, LEAST_ROOM_IN_LINUX); }

static void make_room(u32 fd) {
  if (fd < capacity) return;
  if (fd >= MAX_DESCRIPTOR_ROOM) step_aside(REASON_LIMIT, 0);
  u32 wanted = FIRST_CAPACITY;
  while (wanted <= fd) wanted *= 2;
  table = copy(allocate(wanted * sizeof *table), table, capacity * sizeof *table);
  capacity = wanted;
}

void drop_reference(struct file *f) {
  f->references--;
  if (f->references) return;
  while (f->watches) remove_watch(f->watches);
  if (f->ops->close) f->ops->close(f);
}

// In Linux, a call that waits for a file keeps it open, and goes on with it.
static void hold_for_waiters(u32 fd, struct file *f) {
  EACH_THREAD(t) {
    if (t == current || t->state != CALLING || t->wait.held) continue;
    if (t->call.row->args[0] != FD || (u32)t->call.arg[0] != fd) continue;
    t->wait.held = f;
    f->references++;
  }
}

i64 call_with_file(const struct call *c, struct file *held) {
  u32 fd = c->arg[0];
  struct file *named = table[fd].file;
  table[fd].file = held;
  i64 result = c->row->handler(c);
  table[fd].file = named;
  return result;
}

static void release(u32 fd) {
  struct file *f = file_of(fd);
  if (!f) return;
  if (live_threads > 1) hold_for_waiters(fd, f);
  table[fd].file = NULL;
  first_free = MIN(first_free, fd);
  if (f->ops->flush) f->ops->flush(f);
  drop_reference(f);
}

// Closes what had the number before.
void install(u32 fd, struct file *f, bool close_on_exec) {
  make_room(fd);
  f->references++;
  release(fd);
  table[fd] = (struct descriptor){f, close_on_exec};
}

i64 sys_close(const struct call *c) {
  if (!file_of(c->arg[0])) return -EBADF;
  release(c->arg[0]);
  return 0;
}

i64 sys_close_range(const struct call *c) {
  u32 first = c->arg[0], last = c->arg[1], flags = c->arg[2];
  if (flags & ~(CLOSE_RANGE_UNSHARE | CLOSE_RANGE_CLOEXEC) || first > last) return -EINVAL;
  for (u32 fd = first; fd <= last && fd < capacity; fd++) {
    if (flags & CLOSE_RANGE_CLOEXEC) table[fd].close_on_exec = true;
    else release(fd);
  }
  return 0;
}

static i64 duplicate(struct file *f, u64 lowest, bool close_on_exec) {
  i64 fd = free_descriptor(lowest);
  if (!failed(fd)) install(fd, f, close_on_exec);
  return fd;
}

static i64 duplicate_as(u32 old, u32 new, bool close_on_exec) {
  if (new >= descriptor_limit || !file_of(old)) return -EBADF;
  install(new, file_of(old), close_on_exec);
  return new;
}

i64 sys_dup(const struct call *c) {
  struct file *f = file_of(c->arg[0]);
  return f ? duplicate(f, 0, false) : -EBADF;
}

i64 sys_dup2(const struct call *c) {
  u32 old = c->arg[0], new = c->arg[1];
  if (old == new) return file_of(old) ? (i64)old : -EBADF;
  return duplicate_as(old, new, false);
}

i64 sys_dup3(const struct call *c) {
  u32 old = c->arg[0], new = c->arg[1], flags = c->arg[2];
  if (flags & ~O_CLOEXEC || old == new) return -EINVAL;
  return duplicate_as(old, new, flags);
}

static bool duplicates(u32 command) { return command == F_DUPFD || command == F_DUPFD_CLOEXEC; }

bool fcntl_only_looks(const struct call *c) { return !duplicates(c->arg[1]); }

i64 sys_fcntl(const struct call *c) {
  u32 fd = c->arg[0], command = c->arg[1], value = c->arg[2];
  struct file *f = file_of(fd);
  if (!f) return -EBADF;
  if (duplicates(command)) return value >= descriptor_limit ? -EINVAL : duplicate(f, value, command == F_DUPFD_CLOEXEC);
  switch (command) {
  case F_GETFD: return table[fd].close_on_exec ? FD_CLOEXEC : 0;
  case F_SETFD: table[fd].close_on_exec = value & FD_CLOEXEC; return 0;
  case F_GETFL: return f->flags;
  case F_SETFL: return f->flags & O_PATH ? -EBADF : f->ops->set_flags(f, value);
  }
  if (!f->ops->command) step_aside(REASON_SYSCALL, c->number);
  return f->ops->command(f, c);
}
