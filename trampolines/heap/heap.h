// The checking allocator: a library that a program rewritten with --heap-checks loads before all others.
//
// Each byte of the heap has a shadow byte, which is zero if the program may touch it.
// Blocks lie between red zones, and a freed one waits in quarantine before it is used again.
#pragma once
#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "../rt/abi.h"

#define EXPORT __attribute__((visibility("default")))
#define MIN(a, b) ((a) < (b) ? (a) : (b))

enum { RED = 1, FREED = 2 };                         // shadow bytes
enum { LIVE = 0x11fe, QUARANTINED = 0xdead, SPARE }; // states of a block
enum { ALIGNMENT = 16, HEADER_SIZE = 64, MAX_FRAMES = 64 };

typedef uint64_t unaligned_word __attribute__((aligned(1)));

// Return addresses, innermost first. Equal stacks are kept once.
struct stack {
  const struct stack *next; // in its bucket
  uint32_t hash;
  uint16_t depth;
  bool guessed; // its last frame was found by looking, and may be none
  const void *frames[];
};

// Where a call came from. The stack starts with pc, and is null if it was not kept.
struct caller {
  const void *pc;
  const struct stack *stack;
};

// Only an exported function's own body may use this, as it reads that function's frame.
#define CALLER caller_of(__builtin_frame_address(0))

// A block's header is the red zone before it.
struct block {
  struct block *next;
  uint32_t size;
  uint32_t offset; // from the start of its slot
  uint16_t state, class;
  struct caller allocated, freed;
} __attribute__((aligned(ALIGNMENT)));
_Static_assert(sizeof(struct block) == HEADER_SIZE, "the header keeps blocks aligned");

static inline struct block *header_of(const void *p) { return (struct block *)p - 1; }
static inline uint8_t *start_of(const struct block *b) { return (uint8_t *)(b + 1); }
static inline uint8_t *end_of(const struct block *b) { return start_of(b) + b->size; }

static inline bool in_heap(const void *p) { return (uintptr_t)p - HEAP_ADDR < HEAP_SIZE; }
static inline uint8_t *shadow_of(const void *p) { return (uint8_t *)SHADOW_ADDR + (uint32_t)(uintptr_t)p; }

// A size too large to hold becomes one that no block has.
static inline size_t product(size_t count, size_t size) {
  size_t total;
  return __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total;
}

// bytes.c
void set_bytes(void *to, int byte, size_t size);
void copy_bytes(void *to, const void *from, size_t size);

// allocator.c
void *allocate(size_t size, size_t alignment, struct caller from);
bool grow_in_place(void *p, size_t size, struct caller from);
void release(void *p, struct caller from);
bool is_header(const struct block *b);
bool is_in_use(const void *p);

// stacks.c
extern bool keeps_stacks;
const struct stack *stack_at(void *const *frame);

// A frame holds the caller's frame pointer, and then the return address.
static inline struct caller caller_of(void *const *frame) {
  return (struct caller){frame[1], keeps_stacks ? stack_at(frame) : NULL};
}

// Where a probe's tag holds the size of its access. trampolines/heap.go has the same number.
enum { ACCESS_SIZE_SHIFT = 8 };

// An access to memory. The origin is the pointer from which the address was computed, as far as is known.
struct access {
  const uint8_t *address, *origin;
  size_t size;
  int kind;
};

// check.c
bool check_for_probe(const uint8_t *address, uintptr_t value, uintptr_t tag);
void check_range(const void *address, size_t size, int kind);

// blame.c
const struct block *block_near(const uint8_t *p);
const struct block *block_to_blame(const struct access *a, const uint8_t *bad);

// report.c
void report_access(const struct access *a, const uint8_t *bad);
_Noreturn void report_free(const void *p, const struct block *b);
