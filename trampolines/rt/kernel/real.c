// Makes the program's calls for real.
#include "parts.h"

static volatile bool passing;

i64 pass(const struct call *c) {
  passing = true;
  i64 result = sys6(c->number, c->arg[0], c->arg[1], c->arg[2], c->arg[3], c->arg[4], c->arg[5]);
  passing = false;
  return result;
}

i64 pass_with_descriptor(const struct call *c, i64 real) {
  struct call changed = {.number = c->number, .arg = {real, c->arg[1], c->arg[2], c->arg[3], c->arg[4], c->arg[5]}};
  return pass(&changed);
}

// A signal that interrupts a waiting call finds the instruction ready to be made again, and so nothing done.
// The caller is going to end the run.
bool is_blocked_in_real_call(u64 pc) {
  if (!passing || !in_runtime(pc) || !is_syscall_instruction(pc)) return false;
  passing = false;
  return true;
}

enum { DESCRIPTOR_PATH_SIZE = sizeof "/proc/self/fd/4294967295" };

static const char *descriptor_path(char path[DESCRIPTOR_PATH_SIZE], u32 real) {
  static const char folder[] = "/proc/self/fd/";
  copy(path, folder, sizeof folder);
  write_decimal(path + text_length(folder), real);
  return path;
}

i64 reopen(i64 real, u32 flags) { return sys(open, descriptor_path((char[DESCRIPTOR_PATH_SIZE]){0}, real), flags | O_CLOEXEC); }

bool name_of_real(i64 real, char name[MAX_PATH]) {
  i64 length = sys(readlink, descriptor_path((char[DESCRIPTOR_PATH_SIZE]){0}, real), name, MAX_PATH);
  if (length <= 0 || length == MAX_PATH) return false;
  name[length] = 0;
  return name[0] == '/';
}

void close_real(u64 real, u64 unused) {
  (void)unused;
  sys(close, real);
}

static i64 real_brk(u64 to) { return sys(brk, to); }
static i64 real_unmap(u64 addr, u64 size) { return sys(munmap, addr, size); }
static i64 real_protect(u64 addr, u64 size, u64 prot) { return sys(mprotect, addr, size, prot); }
static i64 real_advise(u64 addr, u64 size, u64 advice) { return sys(madvise, addr, size, advice); }
static bool real_is_mapped(u64 addr, u64 size) { return !failed(sys(msync, addr, size, MS_ASYNC)); }

// Returns a real descriptor, for reading only, of a file that holds the mapping's contents.
static i64 open_copy(const struct mapping *m) {
  i64 writable = sys(memfd_create, "input", 0);
  if (failed(writable)) return writable;
  bool whole = sys(write, writable, m->contents, m->contents_size) == (i64)m->contents_size;
  i64 readable = whole ? reopen(writable, O_RDONLY) : -ENOSPC;
  sys(close, writable);
  return readable;
}

i64 map_for_real(const struct mapping *m) {
  if (!m->contents) return sys(mmap, m->addr, m->size, m->prot, m->flags, m->real, m->offset);
  i64 copy = open_copy(m);
  if (failed(copy)) step_aside(REASON_INPUT, SYS_mmap);
  i64 result = sys(mmap, m->addr, m->size, m->prot, m->flags, copy, m->offset);
  sys(close, copy);
  return result;
}

static void expose_nothing(u64 addr, u64 size, u8 access) {
  (void)addr;
  (void)size;
  (void)access;
}

static const struct memory real_memory = {
    .brk = real_brk,
    .map = map_for_real,
    .unmap = real_unmap,
    .remap = pass,
    .protect = real_protect,
    .advise = real_advise,
    .is_mapped = real_is_mapped,
    .expose = expose_nothing,
};
const struct memory *memory = &real_memory;
