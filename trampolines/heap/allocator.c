// Hands out blocks from one region. Its state is plain memory, so a snapshot restores it like any other.
//
// A block lies in a slot: any padding for alignment, the header, the block, and a red tail.
#include "heap.h"

#include <asm/prctl.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
  STEP = 16 << 20,  // by which the heap grows
  TAIL = 16,        // the least red zone after a block
  GUARD = 64 << 10, // the least red zone after the last slot, where a far index is likely to land
  CLASSES = 128,
  QUARANTINE_BYTES = 8 << 20,
};

// The ends of the slots, of the red zone after them, and of the memory that is there.
static uint8_t *top, *guarded, *mapped;
static struct block *spare[CLASSES];
static char locked;

static struct {
  struct block *oldest, *newest;
  size_t bytes;
} quarantine;

static void lock(void) {
  while (__atomic_test_and_set(&locked, __ATOMIC_ACQUIRE)) syscall(SYS_sched_yield);
}

static void unlock(void) { __atomic_clear(&locked, __ATOMIC_RELEASE); }

// Sizes go up in steps of 16 as far as 256, and from there by a quarter of a power of two each time.
enum { SMALL_CLASSES = 16, QUARTERS = 4 };

static size_t class_size(unsigned class) {
  if (class < SMALL_CLASSES) return ALIGNMENT * (class + 1);
  return (size_t)(QUARTERS + 1 + class % QUARTERS) << (class / QUARTERS + 2);
}

static unsigned class_of(size_t size) {
  if (size <= SMALL_CLASSES * ALIGNMENT) return (size - 1) / ALIGNMENT;
  unsigned top_bit = 63 - __builtin_clzl(size - 1), quarter_bit = top_bit - 2;
  return QUARTERS * (quarter_bit - 2) + ((size - 1) >> quarter_bit) - QUARTERS;
}

static bool allow(void *start, size_t size) { return mprotect(start, size, PROT_READ | PROT_WRITE) == 0; }

static bool grow(uint8_t *to) {
  size_t size = (to - mapped + STEP) & -(size_t)STEP;
  if (!in_heap(mapped + size) || !allow(mapped, size) || !allow(shadow_of(mapped), size)) return false;
  mapped += size;
  return true;
}

// Makes red the size bytes after the slots that end at end.
static bool guard(uint8_t *end, size_t size) {
  if (end + size > mapped && !grow(end + size)) return false;
  uint8_t *from = guarded > end ? guarded : end;
  guarded = end + size;
  set_bytes(shadow_of(from), RED, guarded - from);
  return true;
}

// The runtime may have mapped the shadow already. It finds the checking function in the word below it.
static void start(void) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
  void *below_shadow = (void *)SHADOW_ADDR - PAGE_SIZE;
  size_t first_guard = 4 * GUARD; // so that a small program's runs need not extend it
  top = guarded = mapped = (uint8_t *)HEAP_ADDR;
  mmap(below_shadow, SHADOW_SIZE + 2 * PAGE_SIZE, PROT_READ, flags, -1, 0);
  bool reserved = mmap(top, HEAP_SIZE, PROT_NONE, flags, -1, 0) == top;
  if (!reserved || !allow(below_shadow, PAGE_SIZE) || !guard(top, first_guard)) {
    static const char message[] = "sieverw: heap checks need 7 GiB of address space; raise ulimit -v\n";
    syscall(SYS_write, STDERR_FILENO, message, sizeof message - 1);
    _exit(127);
  }
  ((void **)SHADOW_ADDR)[-1] = check_for_probe;
  syscall(SYS_arch_prctl, ARCH_SET_GS, SHADOW_ADDR);
  top += PAGE_SIZE; // a red zone before the first slot
}

extern int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *) __attribute__((weak));
extern int pthread_atfork(void (*)(void), void (*)(void), void (*)(void)) __attribute__((weak)); // musl's

// Starting before the program reads its input keeps the cost out of every run.
__attribute__((constructor)) static void prepare(void) {
  if (!top) start();
  if (__register_atfork) __register_atfork(lock, unlock, unlock, NULL);
  else if (pthread_atfork) pthread_atfork(lock, unlock, unlock);
}

static uint8_t *take_slot(unsigned class) {
  if (!top) start(); // the loader may allocate before it runs any constructor
  struct block *b = spare[class];
  if (b) {
    spare[class] = b->next;
    b->state = 0;
    return (uint8_t *)b - b->offset;
  }
  size_t size = class_size(class);
  uint8_t *slot = top, *end = slot + size;
  if (size > HEAP_SIZE || (end + GUARD > guarded && !guard(end, GUARD + PAGE_SIZE))) return NULL;
  top = end;
  return slot;
}

static void *out_of_memory(void) {
  errno = ENOMEM;
  return NULL;
}

void *allocate(size_t size, size_t alignment, struct caller from) {
  if (size >= HEAP_SIZE || alignment >= HEAP_SIZE) return out_of_memory();
  size_t padding = alignment > ALIGNMENT ? alignment : 0;
  unsigned class = class_of(padding + HEADER_SIZE + size + TAIL);
  lock();
  uint8_t *slot = take_slot(class);
  unlock();
  if (!slot) return out_of_memory();
  uint8_t *p = (uint8_t *)(((uintptr_t)slot + HEADER_SIZE + alignment - 1) & -alignment);
  struct block *b = header_of(p);
  *b = (struct block){.size = size, .offset = (uint8_t *)b - slot, .state = LIVE, .class = class, .allocated = from};
  set_bytes(shadow_of(slot), RED, p - slot);
  set_bytes(shadow_of(p), 0, size);
  set_bytes(shadow_of(p + size), RED, slot + class_size(class) - p - size);
  return p;
}

// Reports whether p is among the slots, or in the red zones at their ends.
bool is_in_use(const void *p) { return in_heap(p) && (uint8_t *)p < guarded; }

bool is_header(const struct block *b) {
  if ((uintptr_t)b % ALIGNMENT || !in_heap(b) || start_of(b) > top || *shadow_of(b) != RED) return false;
  bool has_state = b->state == LIVE || b->state == QUARANTINED || b->state == SPARE;
  return has_state && b->class < CLASSES && b->size < class_size(b->class);
}

// A small block always moves, so that a stale pointer is caught. A large one that grew
// by small steps would be copied over and over, so it stays where its slot has room.
bool grow_in_place(void *p, size_t size, struct caller from) {
  enum { LARGE = 128 << 10 };
  struct block *b = header_of(p);
  if (!is_header(b) || b->state != LIVE || b->size < LARGE) return false;
  size_t room = class_size(b->class) - b->offset - HEADER_SIZE - TAIL;
  if (size < b->size || size > room) return false;
  set_bytes(shadow_of(end_of(b)), 0, size - b->size);
  b->size = size;
  b->allocated = from;
  return true;
}

static void enter_quarantine(struct block *b) {
  b->next = NULL;
  if (quarantine.oldest) quarantine.newest->next = b;
  else quarantine.oldest = b;
  quarantine.newest = b;
  quarantine.bytes += class_size(b->class);
}

static void leave_quarantine(void) {
  struct block *b = quarantine.oldest;
  quarantine.oldest = b->next;
  quarantine.bytes -= class_size(b->class);
  b->state = SPARE;
  b->next = spare[b->class];
  spare[b->class] = b;
}

void release(void *p, struct caller from) {
  struct block *b = header_of(p);
  if (!is_header(b)) report_free(p, block_near(p));
  if (__atomic_exchange_n(&b->state, QUARANTINED, __ATOMIC_RELAXED) != LIVE) report_free(p, b);
  b->freed = from;
  set_bytes(shadow_of(p), FREED, b->size);
  lock();
  enter_quarantine(b);
  while (quarantine.bytes > QUARANTINE_BYTES && quarantine.oldest != quarantine.newest) leave_quarantine();
  unlock();
}
