// Puts back the bytes of one page. It runs only between runs, so it may use vector registers.
#include "memory.h"

#include <immintrin.h>

enum { CHUNKS = 16, CHUNK_SIZE = PAGE_SIZE / CHUNKS };

u16 filled_chunks(const u8 *page) {
  u16 filled = 0;
  for (u64 chunk = 0; chunk < CHUNKS; chunk++) {
    u64 any = 0;
    for (u64 at = 0; at < CHUNK_SIZE; at += sizeof any) any |= *(const u64 *)(page + chunk * CHUNK_SIZE + at);
    if (any) filled |= 1 << chunk;
  }
  return filled;
}

enum { VECTORS = CHUNK_SIZE / sizeof(__m256i) };
#define AVX2 __attribute__((target("avx2")))
#define UNROLLED _Pragma("GCC unroll 8")

// These return whether the memory differed. Comparing costs less than writing, as most of a dirty page is clean.
AVX2 static inline bool restore_chunk(__m256i *to, const __m256i *saved) {
  __m256i from[VECTORS], differs = _mm256_setzero_si256();
  UNROLLED for (int i = 0; i < VECTORS; i++) {
    from[i] = saved[i];
    differs |= from[i] ^ to[i];
  }
  if (_mm256_testz_si256(differs, differs)) return false;
  UNROLLED for (int i = 0; i < VECTORS; i++) to[i] = from[i];
  return true;
}

AVX2 static inline bool clear_chunk(__m256i *to) {
  __m256i any = _mm256_setzero_si256();
  UNROLLED for (int i = 0; i < VECTORS; i++) any |= to[i];
  if (_mm256_testz_si256(any, any)) return false;
  UNROLLED for (int i = 0; i < VECTORS; i++) to[i] = _mm256_setzero_si256();
  return true;
}

// The caches set the pace, so the saved copy is read only where it is not zero, and wider vectors gain nothing.
AVX2 static bool restore_avx2(const struct hot *h) {
  __m256i *page = (__m256i *)h->addr;
  const __m256i *saved = (const __m256i *)h->saved;
  bool dirty = false;
  for (u32 chunk = 0, filled = h->filled; chunk < CHUNKS; chunk++, filled >>= 1) {
    if (filled & 1) dirty |= restore_chunk(page + chunk * VECTORS, saved + chunk * VECTORS);
    else dirty |= clear_chunk(page + chunk * VECTORS);
  }
  return dirty;
}

static bool restore_portable(u8 *page, const u8 *saved) {
  u64 differs = 0;
  for (u64 at = 0; at < PAGE_SIZE; at += sizeof differs) differs |= *(u64 *)(page + at) ^ *(const u64 *)(saved + at);
  if (differs) copy(page, saved, PAGE_SIZE);
  return differs;
}

bool restore_bytes(const struct hot *h) {
  return has_avx2 ? restore_avx2(h) : restore_portable((u8 *)h->addr, h->saved);
}
