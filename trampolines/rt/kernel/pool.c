// Blocks of the arena that are used again. Each size is rounded up to a power of two, which has a list of free blocks.
#include "events.h"

enum { SMALLEST_SHIFT = 6, SIZES = 18 };

struct free_block {
  struct free_block *next;
};

static RESTORED struct free_block **free_blocks; // by size; most programs never need the lists

static u32 shift_for(u64 size) { return size <= 1 << SMALLEST_SHIFT ? SMALLEST_SHIFT : 64 - __builtin_clzl(size - 1); }

void *take_raw_block(u64 size) {
  u32 shift = shift_for(size), index = shift - SMALLEST_SHIFT;
  if (index >= SIZES) step_aside(REASON_LIMIT, 0);
  struct free_block *block = free_blocks ? free_blocks[index] : NULL;
  if (!block) return allocate_raw(1UL << shift);
  free_blocks[index] = block->next;
  return block;
}

void *take_block(u64 size) {
  void *block = take_raw_block(size);
  zero(block, size);
  return block;
}

void return_block(void *block, u64 size) {
  if (!free_blocks) free_blocks = allocate(SIZES * sizeof *free_blocks);
  struct free_block **list = &free_blocks[shift_for(size) - SMALLEST_SHIFT], *freed = block;
  freed->next = *list;
  *list = freed;
}
