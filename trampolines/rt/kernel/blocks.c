// The store of the blocks that files are made of. Those of the snapshot are never written, so nothing is copied back.
#include "node.h"

enum {
  STORED_BLOCKS = FIRST_STORED + MAX_FILE_BYTES / PAGE_SIZE,
  RESIDENT_BLOCKS = (32 << 20) / PAGE_SIZE, // what a run takes beyond these goes back to the system after it
};

static u8 *blocks;
static u32 first_own = FIRST_STORED;
static RESTORED u32 taken_count;
static RESTORED u32 first_free; // each free block starts with the number of the next

u8 *block_at(u32 block) { return blocks + (u64)block * PAGE_SIZE; }

bool is_own_block(u32 block) { return block >= first_own; }

static void undo_growth(u64 first, u64 unused) {
  (void)unused;
  sys(madvise, block_at(first), (STORED_BLOCKS - first) * PAGE_SIZE, MADV_REMOVE);
}

u32 new_block(void) {
  if (first_free) {
    u32 block = first_free;
    first_free = *(u32 *)block_at(block);
    return block;
  }
  if (!blocks) blocks = reserve((u64)STORED_BLOCKS * PAGE_SIZE);
  u32 block = FIRST_STORED + taken_count;
  if (!blocks || block == STORED_BLOCKS) step_aside(REASON_LIMIT, 0);
  if (block == first_own + RESIDENT_BLOCKS) on_undo(undo_growth, block, 0);
  taken_count++;
  return block;
}

void drop_block(u32 block) {
  if (!is_own_block(block)) return;
  *(u32 *)block_at(block) = first_free;
  first_free = block;
}

void inherit_blocks(void) {
  first_own = FIRST_STORED + taken_count;
  first_free = 0;
}
