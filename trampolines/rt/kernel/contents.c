// The bytes of regular files. A file is a table of blocks over a base, which is its copy in the cache or the run's input.
//
// Most programs never read what they write. So all but the start of a file is thrown away, until some run wants such
// bytes back. That run is repeated, and from then on everything is kept.
#include "node.h"

enum {
  KEPT_BLOCKS = 16, // a header, which a program often goes back to
  FIRST_CAPACITY = 8,
};

struct node *input_node;
static RESTORED u32 used_blocks;
static bool keeps_everything;
static const u8 zeros[PAGE_SIZE];

static u64 blocks_for(u64 size) { return page_up(size) / PAGE_SIZE; }

static _Noreturn void repeat_with(bool *setting) {
  *setting = true;
  step_aside(REASON_AGAIN, 0);
}

u64 file_size(struct node *n) {
  if (!n->part || n->contents.is_own) return n->contents.size;
  if (starting_up) step_aside(REASON_INPUT, 0); // the snapshot would hold something of one input
  return n->part->size;
}

u64 blocks_of(struct node *n) {
  const struct contents *c = &n->contents;
  if (!c->is_own && !n->part) return n->stat.st_blocks;
  u64 count = c->is_own ? MAX(c->block_count, blocks_for(c->base_size)) : blocks_for(file_size(n));
  return count * (PAGE_SIZE / SECTOR_SIZE);
}

static const u8 *first_bytes(struct node *n) {
  if (n->part) return n->part->bytes;
  if (!read_disk(n)) step_aside(REASON_FILES, SYS_read);
  return n->disk->bytes;
}

// Comes before each change. The bytes from kept on are about to be cut off.
static struct contents *own(struct node *n, u64 kept) {
  struct contents *c = &n->contents;
  if (c->is_shown_apart && !n->disk->maps_follow && !starting_up) repeat_with(&n->disk->maps_follow);
  if (c->is_shown_apart) step_aside(REASON_SHARED_MAP, SYS_write);
  will_change(n);
  if (c->is_own) return c;
  c->size = file_size(n);
  c->base_size = MIN(c->size, kept);
  c->base = c->base_size ? first_bytes(n) : NULL;
  c->is_own = true;
  return c;
}

static u32 block_of(const struct contents *c, u64 index) { return index < c->capacity ? c->blocks[index] : NO_BLOCK; }

static const u8 *view_own(const struct contents *c, u64 offset, u64 *size) {
  u64 index = offset / PAGE_SIZE, at = offset % PAGE_SIZE;
  u32 block = block_of(c, index);
  *size = MIN(*size, PAGE_SIZE - at);
  if (c->shared) return read_shared(c->shared, index) + at;
  if (block == LOST_BLOCK) repeat_with(&keeps_everything);
  if (block >= FIRST_STORED) return block_at(block) + at;
  if (offset >= c->base_size) return zeros;
  *size = MIN(*size, c->base_size - offset);
  return c->base + offset;
}

const u8 *view_bytes(struct node *n, u64 offset, u64 *size) {
  return n->contents.is_own ? view_own(&n->contents, offset, size) : first_bytes(n) + offset;
}

static void grow_table(struct contents *c, u64 count) {
  if (count <= c->capacity) return;
  u32 capacity = FIRST_CAPACITY;
  while (capacity < count) capacity *= 2;
  c->blocks = copy(allocate(capacity * sizeof *c->blocks), c->blocks, c->capacity * sizeof *c->blocks);
  c->capacity = capacity;
}

// Returns false if the files have no more room.
static bool claim_block(struct contents *c, u64 index) {
  if (c->blocks[index] != NO_BLOCK) return true;
  if (used_blocks == MAX_FILE_BYTES / PAGE_SIZE) return false;
  used_blocks++;
  c->block_count++;
  c->blocks[index] = ZERO_BLOCK;
  return true;
}

static void set_block(struct contents *c, u64 index, u32 block) {
  drop_block(c->blocks[index]);
  c->blocks[index] = block;
}

static void free_blocks(struct contents *c, u64 first, u64 end) {
  for (u64 index = first; index < MIN(end, c->capacity); index++) {
    if (c->blocks[index] == NO_BLOCK) continue;
    set_block(c, index, NO_BLOCK);
    used_blocks--;
    c->block_count--;
  }
}

// Returns where the bytes of a claimed block can be changed. If is_replaced, they all will be.
static u8 *open_block(struct contents *c, u64 index, bool is_replaced) {
  if (is_own_block(c->blocks[index])) return block_at(c->blocks[index]);
  u32 block = new_block();
  for (u64 at = 0; at < PAGE_SIZE && !is_replaced;) {
    u64 size = PAGE_SIZE - at;
    const u8 *old = view_own(c, index * PAGE_SIZE + at, &size);
    copy(block_at(block) + at, old, size);
    at += size;
  }
  c->blocks[index] = block;
  return block_at(block);
}

static bool is_thrown_away(u64 index) {
  return index >= KEPT_BLOCKS && !keeps_everything && !starting_up && !setup.output_size;
}

// The bytes lie in one block, and come from byte done of the transfer.
static void store_in_block(struct contents *c, u64 offset, const struct transfer *t, u64 done, u64 size) {
  u64 index = offset / PAGE_SIZE;
  if (c->shared) {
    u8 bytes[PAGE_SIZE];
    write_shared(c->shared, offset, bytes, gather(t, done, bytes, size));
  } else if (is_thrown_away(index)) {
    set_block(c, index, LOST_BLOCK);
  } else {
    gather(t, done, open_block(c, index, size == PAGE_SIZE) + offset % PAGE_SIZE, size);
  }
}

// So many bytes of the transfer must be readable.
i64 store_bytes(struct node *n, u64 offset, const struct transfer *t, u64 size) {
  struct contents *c = own(n, ~0UL);
  grow_table(c, blocks_for(offset + size));
  u64 done = 0;
  while (done < size && claim_block(c, (offset + done) / PAGE_SIZE)) {
    u64 part = MIN(size - done, PAGE_SIZE - (offset + done) % PAGE_SIZE);
    store_in_block(c, offset + done, t, done, part);
    done += part;
  }
  if (!done) return -ENOSPC;
  c->size = MAX(c->size, offset + done);
  return done;
}

// The range lies in one block, and not in the base.
static void clear_in_block(struct contents *c, u64 start, u64 end) {
  if (start < end && block_of(c, start / PAGE_SIZE) >= FIRST_STORED)
    zero(open_block(c, start / PAGE_SIZE, false) + start % PAGE_SIZE, end - start);
}

void resize_file(struct node *n, u64 size) {
  struct contents *c = own(n, size);
  if (c->shared) resize_shared(c->shared, size);
  c->base_size = MIN(c->base_size, size);
  if (size <= c->size) {
    free_blocks(c, blocks_for(size), c->capacity);
    clear_in_block(c, size, page_up(size));
  }
  c->size = size;
}

i64 reserve_range(struct node *n, u64 start, u64 end) {
  struct contents *c = own(n, ~0UL);
  grow_table(c, blocks_for(end));
  for (u64 index = start / PAGE_SIZE; index < blocks_for(end); index++)
    if (!claim_block(c, index)) return -ENOSPC;
  return 0;
}

void punch_hole(struct node *n, u64 start, u64 end) {
  struct contents *c = own(n, ~0UL);
  if (c->shared || start < c->base_size) step_aside(REASON_SYSCALL, SYS_fallocate);
  clear_in_block(c, start, MIN(page_up(start), end));
  free_blocks(c, blocks_for(start), end / PAGE_SIZE);
  clear_in_block(c, MAX(page_down(end), start), end);
}

// The offset lies in the file.
i64 seek_data(struct node *n, u64 offset, bool wants_hole) {
  const struct contents *c = &n->contents;
  u64 size = file_size(n);
  bool has_own_holes = n->disk && !n->part && n->disk->statx.stx_blocks * SECTOR_SIZE < n->disk->statx.stx_size;
  if (c->shared || has_own_holes) step_aside(REASON_SYSCALL, SYS_lseek);
  if (!c->is_own) return wants_hole ? size : offset;
  for (; offset < size; offset = page_down(offset) + PAGE_SIZE) {
    u32 block = block_of(c, offset / PAGE_SIZE);
    bool in_base = page_down(offset) < c->base_size;
    if (block == ZERO_BLOCK && !in_base) step_aside(REASON_SYSCALL, SYS_lseek); // that depends on the page cache
    if ((block == NO_BLOCK && !in_base) == wants_hole) return offset;
  }
  return wants_hole ? (i64)size : -ENXIO;
}

static void share(struct node *n) {
  struct contents *c = own(n, ~0UL);
  struct shared_file *shared = new_shared_file(c->size);
  for (u64 offset = 0; offset < c->size;) {
    u64 size = c->size - offset;
    const u8 *bytes = view_own(c, offset, &size);
    if (bytes != zeros) write_shared(shared, offset, bytes, size);
    offset += size;
  }
  for (u64 index = 0; index < c->capacity; index++)
    if (c->blocks[index] != NO_BLOCK) set_block(c, index, ZERO_BLOCK);
  c->shared = shared;
}

void show_apart(struct node *n) {
  if (!n->is_allowed) return;
  will_change(n);
  n->contents.is_shown_apart = true;
}

// Maps a file that has not changed, and that this mapping cannot change.
static i64 map_apart(struct node *n, struct mapping *m) {
  if (n->part) {
    m->contents = n->part->bytes;
    m->contents_size = file_size(n);
  } else {
    m->real = borrow_real(n->disk);
    if (failed(m->real)) step_aside(REASON_FILES, SYS_mmap);
  }
  show_apart(n);
  return memory->map(m);
}

// flags are those of the open file.
i64 map_contents(struct node *n, u32 flags, struct mapping *m) {
  bool is_private = (m->flags & MAP_TYPE) == MAP_PRIVATE;
  u32 access = flags & O_ACCMODE;
  bool only_reads = access == O_RDONLY || (access == O_RDWR && is_private);
  if (!n->contents.is_own && only_reads && !n->disk->maps_follow) return map_apart(n, m);
  if (!n->contents.shared) share(n);
  return map_shared(n->contents.shared, flags, m);
}

void drop_contents(struct node *n) {
  struct contents *c = own(n, 0);
  free_blocks(c, 0, c->capacity);
  if (c->shared) close_shared(c->shared);
}
