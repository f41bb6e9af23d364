// The kernel's state, which is saved and restored as a whole, and the list of what a run did outside it.
//
// What start-up allocated is write-protected at the snapshot. A page of it is copied back only once some run has
// written to it, so a run pays nothing for what start-up merely left there.
#include "arena.h"

enum {
  ARENA_HEAP_SIZE = 64 << 20,
  ALIGNMENT = 16,
  HEAP_PAGES = ARENA_HEAP_SIZE / PAGE_SIZE,
};

extern u8 __start_arena[], __stop_arena[]; // the linker gathers the RESTORED variables

static u8 *heap;
static RESTORED u64 heap_used;
static RESTORED struct undo *last_undo;
static struct undo *standing_undo;
static u8 *saved_variables, *saved_heap;
static u64 protected_size, saved_size; // the page that runs go on allocating from is not protected
static u16 written_pages[HEAP_PAGES];
static volatile u32 written_count;

void *allocate_raw(u64 size) {
  if (!heap) heap = reserve(ARENA_HEAP_SIZE);
  if (!heap || size > ARENA_HEAP_SIZE - heap_used) step_aside(REASON_LIMIT, 0);
  u8 *block = heap + heap_used;
  heap_used += (size + ALIGNMENT - 1) & -ALIGNMENT;
  return block;
}

void *allocate(u64 size) {
  u64 *words = allocate_raw(size);
  for (u64 i = 0; i * sizeof *words < size; i++) words[i] = 0;
  return words;
}

// This may step aside, so it comes before the change that it is to undo.
struct undo *on_undo(void (*action)(u64 a, u64 b), u64 a, u64 b) {
  struct undo *undo = allocate(sizeof *undo);
  *undo = (struct undo){action, a, b, last_undo};
  last_undo = undo;
  return undo;
}

void on_every_undo(void (*action)(u64 a, u64 b), u64 a, u64 b) {
  struct undo *undo = allocate(sizeof *undo);
  *undo = (struct undo){action, a, b, standing_undo};
  standing_undo = undo;
}

bool save_kernel(void) {
  u64 size = __stop_arena - __start_arena;
  saved_variables = reserve(size);
  saved_heap = reserve(heap_used + 1);
  if (!saved_variables || !saved_heap) return false;
  last_undo = standing_undo;
  saved_size = heap_used;
  protected_size = page_down(heap_used);
  copy(saved_variables, __start_arena, size);
  copy(saved_heap, heap, saved_size);
  return !failed(sys(mprotect, heap, protected_size, PROT_READ));
}

bool resolve_arena_fault(u64 addr) {
  u64 offset = page_down(addr) - (u64)heap;
  if (offset >= protected_size || failed(sys(mprotect, heap + offset, PAGE_SIZE, PROT_RW))) return false;
  written_pages[written_count] = offset / PAGE_SIZE;
  written_count++;
  return true;
}

static void restore_heap(u64 offset, u64 size) { copy(heap + offset, saved_heap + offset, size); }

void restore_kernel(void) {
  for (const struct undo *undo = last_undo; undo; undo = undo->earlier)
    if (undo->action) undo->action(undo->a, undo->b);
  copy(__start_arena, saved_variables, __stop_arena - __start_arena);
  for (u32 i = 0; i < written_count; i++) restore_heap(written_pages[i] * PAGE_SIZE, PAGE_SIZE);
  restore_heap(protected_size, saved_size - protected_size);
}
