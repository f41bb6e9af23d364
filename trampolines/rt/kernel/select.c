// select and pselect6. A pipe whose writer has gone is always ready for them, so they learn nothing of a piped input.
#include "events.h"

enum { SETS = 3, WORD_BITS = 64, MAX_WORDS = MAX_DESCRIPTOR_ROOM / WORD_BITS };

// The events that count for each set.
static const u16 events_for[SETS] = {READABLE | POLLRDBAND | ALWAYS_POLLED, WRITABLE | POLLWRBAND | POLLERR, POLLPRI};

struct sets {
  u64 words[SETS][MAX_WORDS];
};

// Takes a descriptor out of the sets for which it is not ready, and returns in how many it is left.
static i64 sift(struct sets *sets, u32 fd) {
  u64 word = fd / WORD_BITS, bit = 1UL << fd % WORD_BITS;
  struct file *f = file_of(fd);
  if (!f) return -EBADF;
  if (f->flags & O_PATH) step_aside(REASON_SYSCALL, SYS_select); // versions of Linux differ on it
  u16 wanted = 0;
  for (u32 set = 0; set < SETS; set++)
    if (sets->words[set][word] & bit) wanted |= events_for[set];
  u16 ready = f->ops->ready(f, wanted);
  i64 left = 0;
  for (u32 set = 0; set < SETS; set++) {
    if (!(ready & events_for[set])) sets->words[set][word] &= ~bit;
    left += (sets->words[set][word] & bit) != 0;
  }
  return left;
}

static i64 sift_all(struct sets *sets, u32 count) {
  i64 ready = 0;
  for (u32 first = 0; first < count; first += WORD_BITS) {
    u64 valid = count - first < WORD_BITS ? (1UL << (count - first)) - 1 : ~0UL, asked = 0;
    for (u32 set = 0; set < SETS; set++) {
      sets->words[set][first / WORD_BITS] &= valid;
      asked |= sets->words[set][first / WORD_BITS];
    }
    for (; asked; asked &= asked - 1) {
      i64 left = sift(sets, first + __builtin_ctzl(asked));
      if (failed(left)) return left;
      ready += left;
    }
  }
  return ready;
}

// Linux looks no further than its table of descriptors reaches.
static i64 select_files(const struct call *c, u64 span) {
  if ((i32)c->arg[0] < 0) return -EINVAL;
  u32 count = MIN((u32)c->arg[0], descriptor_room()), size = (count + WORD_BITS - 1) / WORD_BITS * sizeof(u64);
  const u64 *given = &c->arg[1];
  struct sets sets;
  for (u32 set = 0; set < SETS; set++) {
    if (!given[set]) zero(sets.words[set], size);
    else if (size && copy_in(sets.words[set], given[set], size)) return -EFAULT;
  }
  i64 result = sift_all(&sets, count) ?: wait_for_files(span);
  if (failed(result)) return result;
  for (u32 set = 0; set < SETS; set++)
    if (given[set] && size && copy_out(given[set], sets.words[set], size)) return -EFAULT;
  return result;
}

static i64 read_micros(u64 addr, u64 *nanos) {
  const i64 per_second = NANOS_PER_SECOND / NANOS_PER_MICRO;
  struct timeval time;
  if (copy_in(&time, addr, sizeof time)) return -EFAULT;
  u64 seconds = (u64)time.tv_sec + time.tv_usec / per_second;
  return nanos_from((struct timespec){seconds, time.tv_usec % per_second * NANOS_PER_MICRO}, nanos);
}

i64 sys_select(const struct call *c) {
  u64 span = FOR_EVER;
  i64 error = c->arg[4] ? read_micros(c->arg[4], &span) : 0;
  if (error) return error;
  i64 result = select_files(c, span);
  if (!tells_time_left(result, span)) return result;
  struct timeval left = timeval_of(time_left_of(span));
  copy_out(c->arg[4], &left, sizeof left);
  return result;
}

i64 sys_pselect6(const struct call *c) {
  struct {
    u64 addr, size;
  } mask = {0};
  if (c->arg[5] && copy_in(&mask, c->arg[5], sizeof mask)) return -EFAULT;
  u64 span = FOR_EVER;
  i64 error = c->arg[4] ? read_nanos(c->arg[4], &span) : 0;
  if (!error) error = wait_with_mask(mask.addr, mask.size);
  if (error) return error;
  i64 result = select_files(c, span);
  if (tells_time_left(result, span)) write_nanos(c->arg[4], time_left_of(span));
  return result;
}
