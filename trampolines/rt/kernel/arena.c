// The kernel's state, which is saved and restored as a whole, and the list of what a run did outside it.
#include "parts.h"

enum { ARENA_HEAP_SIZE = 1 << 20, ALIGNMENT = 16 };

extern u8 __start_arena[], __stop_arena[]; // the linker gathers the RESTORED variables

static u8 heap[ARENA_HEAP_SIZE] __attribute__((aligned(64)));
static RESTORED u64 heap_used;
static RESTORED struct undo *last_undo;
static u8 *saved_variables, *saved_heap;

void *allocate_raw(u64 size) {
  size = (size + ALIGNMENT - 1) & -ALIGNMENT;
  if (size > ARENA_HEAP_SIZE - heap_used) step_aside(REASON_LIMIT, 0);
  heap_used += size;
  return heap + heap_used - size;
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

bool save_kernel(void) {
  u64 size = __stop_arena - __start_arena;
  saved_variables = reserve(size);
  saved_heap = reserve(heap_used + 1);
  if (!saved_variables || !saved_heap) return false;
  last_undo = NULL;
  copy(saved_variables, __start_arena, size);
  copy(saved_heap, heap, heap_used);
  return true;
}

void restore_kernel(void) {
  for (const struct undo *undo = last_undo; undo; undo = undo->earlier)
    if (undo->action) undo->action(undo->a, undo->b);
  copy(__start_arena, saved_variables, __stop_arena - __start_arena);
  copy(heap, saved_heap, heap_used);
}
