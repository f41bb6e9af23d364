// The allocator family of C and C++.
#include "wrap.h"

#include <errno.h>

// Rounds up to a power of two, or as far as one that no block can have.
size_t alignment_for(size_t alignment) {
  size_t power = ALIGNMENT;
  while (power < alignment && power < HEAP_SIZE) power *= 2;
  return power;
}

static void *resize(void *old, size_t size, struct caller from) {
  if (!old) return allocate(size, ALIGNMENT, from);
  if (grow_in_place(old, size, from)) return old;
  void *p = size ? allocate(size, ALIGNMENT, from) : NULL;
  if (size && !p) return NULL;
  const struct block *b = header_of(old);
  if (is_header(b) && b->state == LIVE) copy_bytes(p, old, MIN(size, b->size));
  release(old, from);
  return p;
}

EXPORT void *malloc(size_t size) { return allocate(size, ALIGNMENT, CALLER); }
EXPORT void *realloc(void *p, size_t size) { return resize(p, size, CALLER); }
EXPORT void *reallocarray(void *p, size_t count, size_t size) { return resize(p, product(count, size), CALLER); }
EXPORT void *memalign(size_t alignment, size_t size) { return allocate(size, alignment_for(alignment), CALLER); }
EXPORT void *valloc(size_t size) { return allocate(size, PAGE_SIZE, CALLER); }
EXPORT size_t malloc_usable_size(void *p) { return in_heap(p) ? header_of(p)->size : 0; }
ALSO(memalign, aligned_alloc)

EXPORT void free(void *p) {
  if (p) release(p, CALLER);
}

EXPORT void *pvalloc(size_t size) {
  size_t pages = size / PAGE_SIZE + (size % PAGE_SIZE != 0);
  return allocate(product(pages, PAGE_SIZE), PAGE_SIZE, CALLER);
}

EXPORT void *calloc(size_t count, size_t size) {
  size_t total = product(count, size);
  void *p = allocate(total, ALIGNMENT, CALLER);
  if (p) set_bytes(p, 0, total);
  return p;
}

EXPORT int posix_memalign(void **result, size_t alignment, size_t size) {
  if (alignment < sizeof(void *) || alignment & (alignment - 1)) return EINVAL;
  void *p = allocate(size, alignment_for(alignment), CALLER);
  if (!p) return ENOMEM;
  *result = p;
  return 0;
}

// A program that has a malloc of its own will pass every block to its own free, so it must get none of ours.
bool has_own_malloc(void) {
  static bool known, own;
  if (__atomic_load_n(&known, __ATOMIC_ACQUIRE)) return own;
  own = IS_OVERRIDDEN(malloc);
  __atomic_store_n(&known, true, __ATOMIC_RELEASE);
  return own;
}

__attribute__((constructor)) static void look_for_malloc(void) { has_own_malloc(); }
