// A file that the program maps moves to a real file in memory, so that its mappings, reads and writes all agree.
#include "node.h"

struct shared_file {
  i64 real;
  u64 size;
  struct undo *closing;
  struct shared_file *earlier;
  // What the mappings of start-up are like:
  bool has_writable_map, has_private_map;
  // Of a file that start-up made:
  u8 *view; // a mapping of our own
  const u8 *saved;
  u64 saved_size;
  u64 *largest_size; // in any run
  bool is_changed; // by a call of this run
};

// Start-up's writable mappings are put back whole after each run, which is still faster than a fork up to this size.
enum { MAX_ALWAYS_RESTORED = 8 << 20 };

static RESTORED struct shared_file *latest;

static void check(i64 result) {
  if (failed(result)) step_aside(REASON_LIMIT, SYS_mmap);
}

struct shared_file *new_shared_file(u64 size) {
  struct shared_file *s = allocate(sizeof *s);
  s->closing = on_undo(close_real, -1, 0);
  s->real = sys(memfd_create, SHARED_FILE_NAME, MFD_CLOEXEC);
  check(s->real);
  s->closing->a = s->real;
  s->earlier = latest;
  latest = s;
  resize_shared(s, size);
  return s;
}

void close_shared(struct shared_file *s) {
  if (s->saved || starting_up) return; // a mapping may outlive the name, and is put back only by way of this
  sys(close, s->real);
  s->closing->action = NULL;
}

// The program's pages have been put back before this, perhaps from a copy that was made after the file had changed.
static void restore(u64 file, u64 unused) {
  (void)unused;
  const struct shared_file *s = (const void *)file;
  if (s->size != s->saved_size) sys(ftruncate, s->real, s->saved_size);
  copy(s->view, s->saved, page_up(s->saved_size));
}

static void inherit(struct shared_file *s) {
  u64 size = page_up(s->size);
  u8 *saved = reserve(size + 1);
  s->view = reserve(size + 1);
  if (!saved || !s->view) step_aside(REASON_LIMIT, SYS_mmap);
  if (size) check(sys(mmap, s->view, size, PROT_RW, MAP_SHARED | MAP_FIXED, s->real));
  s->saved = copy(saved, s->view, size);
  s->saved_size = s->size;
  s->largest_size = allocate_lasting(sizeof *s->largest_size);
  *s->largest_size = s->size;
  if (!s->has_writable_map) return;
  if (s->has_private_map || size > MAX_ALWAYS_RESTORED) step_aside(REASON_SHARED_MAP, 0);
  on_every_undo(restore, (u64)s, 0);
}

void inherit_shared_files(void) {
  for (struct shared_file *s = latest; s; s = s->earlier) inherit(s);
}

// A page that some run has written must still be in the file while the snapshot puts it back.
void uncover_shared_files(void) {
  for (struct shared_file *s = latest; s; s = s->earlier) {
    if (!s->has_writable_map || s->size == *s->largest_size) continue;
    sys(ftruncate, s->real, *s->largest_size);
    s->size = *s->largest_size;
  }
}

// The snapshot would save a page of a private mapping as the change had left it.
static void prepare_change(struct shared_file *s, u64 size) {
  if (!s->saved) return;
  if (s->has_private_map) step_aside(REASON_SHARED_MAP, 0);
  *s->largest_size = MAX(*s->largest_size, size);
  if (s->is_changed || s->has_writable_map) return;
  on_undo(restore, (u64)s, 0);
  s->is_changed = true;
}

const u8 *read_shared(struct shared_file *s, u64 index) {
  static u8 block[PAGE_SIZE];
  check(sys(pread64, s->real, block, sizeof block, index * PAGE_SIZE));
  return block;
}

// What a mapping has stored past the end of the file does not become part of it when it grows.
static void clear_tail(const struct shared_file *s, u64 up_to) {
  static const u8 zeros[PAGE_SIZE];
  u64 end = MIN(up_to, page_up(s->size));
  if (end > s->size) check(sys(pwrite64, s->real, zeros, end - s->size, s->size));
}

void write_shared(struct shared_file *s, u64 offset, const void *bytes, u64 size) {
  prepare_change(s, MAX(s->size, offset + size));
  clear_tail(s, offset);
  if (sys(pwrite64, s->real, bytes, size, offset) != (i64)size) step_aside(REASON_LIMIT, SYS_write);
  s->size = MAX(s->size, offset + size);
}

void resize_shared(struct shared_file *s, u64 size) {
  prepare_change(s, size);
  clear_tail(s, size);
  check(sys(ftruncate, s->real, size));
  s->size = size;
}

static void note_mapping(struct shared_file *s, const struct mapping *m, bool can_write) {
  bool is_private = (m->flags & MAP_TYPE) == MAP_PRIVATE;
  if (!starting_up) {
    if (can_write && !is_private) prepare_change(s, s->size);
    return;
  }
  s->has_private_map |= is_private;
  s->has_writable_map |= can_write && !is_private;
}

// The mapping is made from a descriptor with the same access as the program's, so that Linux refuses the same things.
i64 map_shared(struct shared_file *s, u32 flags, struct mapping *m) {
  note_mapping(s, m, (flags & O_ACCMODE) == O_RDWR);
  m->real = s->real;
  if ((flags & O_ACCMODE) == O_RDWR) return memory->map(m);
  struct undo *closing = on_undo(close_real, -1, 0);
  m->real = reopen(s->real, flags & O_ACCMODE);
  check(m->real);
  closing->a = m->real;
  i64 result = memory->map(m);
  sys(close, m->real);
  closing->action = NULL;
  return result;
}
