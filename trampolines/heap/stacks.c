// Records the stack of each allocation and free, unless a fuzzer is running the program.
//
// The stacks lie outside the heap, so every block has the same address, and every run the same end, with them or without.
// No lock is taken: each cache entry is one word, and a stack is complete before it is linked in.
#include "files.h"

#include <sys/mman.h>

char *getenv(const char *name);

enum { WORD = sizeof(void *), STORE_SIZE = 256 << 20, BUCKETS = 1 << 14, RULE_BITS = 14, KNOWN_PAGES = 256 };

// The rule for a return address. With its place in the cache, the tag gives the whole address.
struct cached_rule {
  uint64_t kind : 2, offset_words : 21, saved_bp_words : 8, tag : 47 - RULE_BITS;
} __attribute__((aligned(WORD)));

static struct store {
  struct cached_rule rules[1 << RULE_BITS];
  uintptr_t readable_pages[KNOWN_PAGES];
  const struct stack *buckets[BUCKETS];
  size_t used;
  uint8_t stacks[];
} *store;

bool keeps_stacks;

// Memory that is mapped as a stack does not count toward the limit on a program's data.
__attribute__((constructor)) static void make_store(void) {
  bool fuzzed = is_readable((void *)SHARED_ADDR) || getenv("SIEVERW_CAMPAIGN") || getenv("__AFL_SHM_ID");
  if (fuzzed) return;
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_GROWSDOWN;
  void *memory = mmap(NULL, sizeof *store + STORE_SIZE, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (memory == MAP_FAILED) return;
  store = memory;
  keeps_stacks = true;
}

// A rule that does not fit is as good as none.
__attribute__((noinline)) static struct cached_rule read_rule(const uint8_t *return_address) {
  struct rule r = rule_at(return_address - 1);
  struct cached_rule c = {r.kind, r.offset / WORD, r.saved_bp / WORD, (uintptr_t)return_address >> RULE_BITS};
  if ((uint32_t)c.offset_words * WORD != r.offset || (uint32_t)c.saved_bp_words * WORD != r.saved_bp) c.kind = NO_RULE;
  return c;
}

static inline struct cached_rule rule_for(const void *return_address) {
  uintptr_t tag = (uintptr_t)return_address >> RULE_BITS;
  struct cached_rule *slot = &store->rules[((uintptr_t)return_address ^ tag) % (1 << RULE_BITS)], rule;
  __atomic_load(slot, &rule, __ATOMIC_RELAXED);
  if (rule.tag == tag) return rule;
  rule = read_rule(return_address);
  __atomic_store(slot, &rule, __ATOMIC_RELAXED);
  return rule;
}

// A table may be wrong, and a stack smashed. Neither may make the allocator fault.
static inline bool can_load(uintptr_t address) {
  uintptr_t page = address / PAGE_SIZE, *known = &store->readable_pages[page % KNOWN_PAGES];
  if (address % WORD || !page) return false;
  if (*known == page) return true;
  if (!is_readable((void *)address)) return false;
  *known = page;
  return true;
}

static inline uintptr_t load(uintptr_t address) { return can_load(address) ? *(uintptr_t *)address : 0; }

struct registers {
  uintptr_t pc, sp, bp;
};

// Moves to the caller's frame, and returns whether there is one.
static inline bool unwind(struct registers *r) {
  struct cached_rule rule = rule_for((void *)r->pc);
  if (rule.kind == NO_RULE) return false;
  uintptr_t offset = (uintptr_t)rule.offset_words * WORD;
  uintptr_t cfa = rule.kind == FROM_SP ? r->sp + offset : rule.kind == FROM_BP ? r->bp + offset : load(r->bp - offset);
  if (cfa <= r->sp) return false;
  if (rule.kind == THROUGH_BP) r->bp = load(r->bp);
  if (rule.saved_bp_words) r->bp = load(cfa - rule.saved_bp_words * WORD);
  r->sp = cfa;
  r->pc = load(cfa - WORD);
  return r->pc;
}

// In code with no tables, the second frame is taken to be the next word on the stack that is near the first.
// It matters when the first is only a wrapper.
static const void *guess_caller(struct registers r) {
  enum { SEARCHED_WORDS = 12, NEAR = 16 << 20 };
  for (int i = 0; i < SEARCHED_WORDS; i++) {
    uintptr_t word = load(r.sp + i * WORD);
    if (word - r.pc + NEAR < 2 * NEAR) return (void *)word;
  }
  return NULL;
}

static bool same_stack(const struct stack *a, const struct stack *b) {
  if (a->hash != b->hash || a->depth != b->depth) return false;
  for (int i = 0; i < a->depth; i++)
    if (a->frames[i] != b->frames[i]) return false;
  return true;
}

// Returns the store's copy of a stack, or null if the store is full. Of two that threads add at once, one may not be
// found again, which only costs room.
static const struct stack *keep(const struct stack *s) {
  enum { MAX_COMPARED = 16 };
  const struct stack **bucket = &store->buckets[s->hash % BUCKETS], *first = __atomic_load_n(bucket, __ATOMIC_ACQUIRE);
  const struct stack *kept = first;
  for (int i = 0; kept && i < MAX_COMPARED; i++) {
    if (same_stack(kept, s)) return kept;
    kept = kept->next;
  }
  size_t size = sizeof *s + s->depth * WORD, offset = __atomic_fetch_add(&store->used, size, __ATOMIC_RELAXED);
  if (offset + size > STORE_SIZE) return NULL;
  struct stack *copy = (struct stack *)(store->stacks + offset);
  copy_bytes(copy, s, size);
  copy->next = first;
  __atomic_store_n(bucket, copy, __ATOMIC_RELEASE);
  return copy;
}

const struct stack *stack_at(void *const *frame) {
  const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  union {
    struct stack stack;
    uint8_t room[sizeof(struct stack) + MAX_FRAMES * WORD];
  } found;
  struct stack *s = &found.stack;
  struct registers r = {.bp = (uintptr_t)frame[0], .pc = (uintptr_t)frame[1], .sp = (uintptr_t)(frame + 2)};
  uint64_t hash = 0;
  int depth = 0;
  do {
    s->frames[depth++] = (void *)r.pc;
    hash = (hash + r.pc) * golden_ratio;
  } while (depth < MAX_FRAMES && unwind(&r));
  s->guessed = depth == 1;
  if (s->guessed) s->frames[depth++] = guess_caller(r);
  s->depth = depth;
  s->hash = hash >> 32;
  return keep(s);
}

bool is_kept_stack(const struct stack *s) {
  return store && (uintptr_t)s - (uintptr_t)store->stacks < MIN(store->used, STORE_SIZE) && s->depth <= MAX_FRAMES;
}
