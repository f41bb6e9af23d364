// The memory and the real descriptors in which knowledge of the disk outlives runs.
#include "node.h"

enum {
  RECORDS_SIZE = 128 << 20, // about 200,000 files
  ABSENCES_SIZE = 4 << 20,
  BYTES_SIZE = 128 << 20,
  BORROWED = 32, // they count against the real limit on descriptors
};

struct region {
  u8 *start;
  u64 used;
};

static void *take_from(struct region *r, u64 room, u64 size) {
  if (!r->start) r->start = reserve(room);
  if (!r->start || size > room - r->used) return NULL;
  u8 *block = r->start + r->used;
  r->used += (size + sizeof(u64) - 1) & -sizeof(u64);
  return block;
}

void *allocate_lasting(u64 size) {
  static struct region records;
  void *block = take_from(&records, RECORDS_SIZE, size);
  if (!block) step_aside(REASON_LIMIT, 0);
  return block;
}

u8 *allocate_cached_bytes(u64 size) {
  static struct region bytes;
  return take_from(&bytes, BYTES_SIZE, size);
}

bool may_keep_absence(u64 size) {
  static u64 used;
  used += size;
  return used <= ABSENCES_SIZE;
}

i64 borrow_real(const struct on_disk *d) {
  static struct loan {
    const struct on_disk *disk;
    i64 real;
  } loans[BORROWED];
  static u32 next;
  for (u32 i = 0; i < BORROWED; i++)
    if (loans[i].disk == d) return loans[i].real;
  i64 real = sys(open, d->path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
  if (real == -EMFILE) step_aside(REASON_LIMIT, 0);
  if (failed(real)) return real;
  struct loan *oldest = &loans[next++ % BORROWED];
  if (oldest->disk) sys(close, oldest->real);
  *oldest = (struct loan){d, real};
  return real;
}
