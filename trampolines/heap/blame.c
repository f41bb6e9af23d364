// Finds the block that a bad access was meant for. This is slow, and only for reports.
#include "heap.h"

static const uint8_t *aligned_down(const uint8_t *p) { return p - (uintptr_t)p % ALIGNMENT; }

// Returns the last block that starts at or before p.
static const struct block *block_before(const uint8_t *p) {
  for (const uint8_t *start = aligned_down(p); in_heap(start); start -= ALIGNMENT)
    if (is_header(header_of(start))) return header_of(start);
  return NULL;
}

// Returns the first block that starts after p.
static const struct block *block_after(const uint8_t *p) {
  for (const uint8_t *start = aligned_down(p) + ALIGNMENT; is_in_use(start); start += ALIGNMENT)
    if (is_header(header_of(start))) return header_of(start);
  return NULL;
}

// Returns the block that p is in or nearest to.
const struct block *block_near(const uint8_t *p) {
  if (!is_in_use(p)) return NULL;
  const struct block *before = block_before(p), *after = block_after(p);
  if (!before || !after) return before ? before : after;
  return start_of(after) - p < p - end_of(before) ? after : before;
}

// A compiler may walk two blocks with a pointer into one and the distance to the other. Then the access is as far into
// its block as the origin is into its own, or it is the first to pass its block's end, some way into the walk.
static bool is_parallel_walk(const struct access *a, const uint8_t *bad, const struct block *from, const struct block *to) {
  ptrdiff_t walked = a->origin - start_of(from);
  return walked == a->address - start_of(to) || (walked > 0 && bad == end_of(to));
}

// Returns the block that the origin points into. Where that says nothing, it is the one nearest to the bad byte.
const struct block *block_to_blame(const struct access *a, const uint8_t *bad) {
  const struct block *nearest = block_near(bad), *source = block_near(a->origin);
  if (!source || !nearest) return source ? source : nearest;
  // A pointer may lie just past its block, and one for counting from 1 lies just before it.
  enum { SLACK = 16 };
  bool points_at_source = a->origin >= start_of(source) - SLACK && a->origin <= end_of(source) + SLACK;
  return points_at_source && !is_parallel_walk(a, bad, source, nearest) ? source : nearest;
}
