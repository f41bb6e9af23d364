// What a thread has in the processor beside its general registers: the vector registers, and the base of fs.
// The runtime uses neither, so they change only when another thread goes on, or a handler starts.
#include "scheduler.h"
#include "thread.h"

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <cpuid.h>
#include <elf.h>

enum { X87_SSE_AVX_AVX512 = 0xe7, FIRST_EXTENDED_FEATURE = 2, FEATURES = 8, FEATURE_LEAF = 0xd };
enum { FIRST_X87_CONTROL = 0x37f, FIRST_MXCSR = 0x1f80, OLDEST_MXCSR_MASK = 0xffbf };

struct processor processor;

static RESTORED struct thread *owner = &first_thread;
static struct vectors saved_vectors;
static u64 saved_block;
static bool is_saved, block_changed;

void save_vectors(struct vectors *to) {
  if (processor.features) __asm__ volatile("xsave64 %0" : "+m"(*to) : "a"(processor.features), "d"(0));
  else __asm__ volatile("fxsave64 %0" : "+m"(*to));
}

void load_vectors(const struct vectors *from) {
  if (processor.features) __asm__ volatile("xrstor64 %0" : : "m"(*from), "a"(processor.features), "d"(0));
  else __asm__ volatile("fxrstor64 %0" : : "m"(*from));
}

void reset_vectors(void) {
  static const struct vectors first = {.x87_control = {FIRST_X87_CONTROL & 0xff, FIRST_X87_CONTROL >> 8}, .mxcsr = FIRST_MXCSR};
  load_vectors(&first);
}

static void examine_xsave(void) {
  u32 enabled, unused;
  __asm__("xgetbv" : "=a"(enabled), "=d"(unused) : "c"(0));
  processor.features = enabled & X87_SSE_AVX_AVX512;
  processor.vectors_size = offsetof(struct vectors, extended);
  for (u32 feature = FIRST_EXTENDED_FEATURE; feature < FEATURES; feature++) {
    if (!(processor.features >> feature & 1)) continue;
    u32 size, offset;
    __cpuid_count(FEATURE_LEAF, feature, size, offset, unused, unused);
    processor.vectors_size = MAX(processor.vectors_size, offset + size);
  }
  if (processor.vectors_size > MAX_VECTORS_SIZE) step_aside(REASON_KERNEL, 0);
}

void examine_processor(void) {
  u32 unused, features;
  __cpuid(1, unused, unused, features, unused);
  processor.vectors_size = offsetof(struct vectors, in_use);
  if (features & bit_OSXSAVE) examine_xsave();
  save_vectors(&saved_vectors);
  processor.mxcsr_mask = saved_vectors.mxcsr_mask ? saved_vectors.mxcsr_mask : OLDEST_MXCSR_MASK;
  processor.sets_block = auxiliary_value(AT_HWCAP2) & HWCAP2_FSGSBASE;
}

u64 thread_block(void) {
  u64 block = 0;
  if (processor.sets_block) __asm__ volatile("rdfsbase %0" : "=r"(block));
  else sys(arch_prctl, ARCH_GET_FS, &block);
  return block;
}

void set_thread_block(u64 block) {
  block_changed = true;
  if (processor.sets_block) __asm__ volatile("wrfsbase %0" : : "r"(block) : "memory");
  else sys(arch_prctl, ARCH_SET_FS, block);
}

// Each thread has two places outside the arena: one for start-up and one for runs. So none needs restoring.
bool keep_vectors(struct thread *t) {
  static struct vectors(*places)[2];
  if (!places) places = reserve((MAX_THREADS + 1) * sizeof *places); // the first thread keeps its index after its exit
  if (!places) return false;
  struct vectors *place = &places[t->index][is_saved];
  save_vectors(place);
  t->vectors = place;
  return true;
}

void give_processor_to(struct thread *t) {
  if (t == owner) return;
  owner->block = thread_block();
  keep_vectors(owner); // there was room when the second thread was made
  owner = t;
  set_thread_block(t->block);
  load_vectors(t->vectors);
}

void save_processor(void) {
  save_vectors(&saved_vectors);
  saved_block = thread_block();
  is_saved = true;
}

void restore_processor(void) {
  load_vectors(&saved_vectors);
  if (!block_changed) return;
  set_thread_block(saved_block);
  block_changed = false;
}

// The real kernel knows only that block.
void with_first_thread_block(void (*function)(void)) {
  u64 block = thread_block();
  if (owner != &first_thread) set_thread_block(first_thread.block);
  function();
  set_thread_block(block);
}
