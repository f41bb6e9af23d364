// Turns a run's counters into buckets, checks them for news, and clears them.
// It runs only between runs, so it may use vector registers.
#include "run.h"

#include <cpuid.h>
#include <immintrin.h>

enum { LINE = 64, MAX_PAGES = 4096 }; // a counter's index has 24 bits

// The first `live` pages are scanned. The snapshot process protects the others until a run counts in one.
static struct counter_page {
  u8 *counters;
  u32 first;
} pages[MAX_PAGES];
static u32 page_count, live;
static u8 buckets[256];

bool has_avx2, has_avx512;

static u8 bucket_of(int count) {
  static const u8 lowest[] = {1, 2, 3, 4, 8, 16, 32, 128};
  u8 bucket = 0;
  for (u64 i = 0; i < LENGTH(lowest); i++)
    if (count >= lowest[i]) bucket = 1 << i;
  return bucket;
}

void detect_processor(void) {
  enum { SSE_AND_AVX = 6, AVX512 = 0xe0 };
  u32 a, b, c, d, enabled = 0;
  __cpuid(1, a, b, c, d);
  if (c & bit_OSXSAVE) __asm__("xgetbv" : "=a"(enabled), "=d"(d) : "c"(0));
  has_avx2 = (enabled & SSE_AND_AVX) == SSE_AND_AVX && __get_cpuid_count(7, 0, &a, &b, &c, &d) && b & bit_AVX2;
  // The processors from before VBMI2 lower their clock for wide vectors.
  has_avx512 = has_avx2 && (enabled & AVX512) == AVX512 && b & bit_AVX512BW && c & bit_AVX512VBMI2;
  for (u64 count = 0; count < LENGTH(buckets); count++) buckets[count] = bucket_of(count);
}

// Says through which mapping some counters are written. This comes before any watching, while the pages are in order.
void place_counters(u8 *counters, u64 size, u64 first) {
  for (u64 at = 0; at < size; at += PAGE_SIZE)
    pages[(first + at) / PAGE_SIZE] = (struct counter_page){counters + at, first + at};
  live = page_count = setup.counter_count / PAGE_SIZE;
}

void watch_counters(void) {
  for (live = page_count; live > 0; live--) sys(mprotect, pages[live - 1].counters, PAGE_SIZE, PROT_READ);
}

bool counters_fault(u64 addr) {
  for (u32 i = live; i < page_count; i++)
    if ((u64)pages[i].counters == page_down(addr)) {
      struct counter_page page = pages[i];
      pages[i] = pages[live];
      pages[live++] = page;
      return !failed(sys(mprotect, page.counters, PAGE_SIZE, PROT_RW));
    }
  return false;
}

// The bucket of a count is the higher of what these give for its two halves.
#define BY_LOW_HALF _mm_setr_epi8(0, 1, 2, 4, 8, 8, 8, 8, 16, 16, 16, 16, 16, 16, 16, 16)
#define BY_HIGH_HALF _mm_setr_epi8(0, 32, 64, 64, 64, 64, 64, 64, -128, -128, -128, -128, -128, -128, -128, -128)

// Each scan returns a bit for every line of a page that was hit, and sets *news if a bucket is still in the virgin map.
__attribute__((target("avx512bw"))) static u64 scan_avx512(const u8 *counters, const u8 *virgin, bool *news) {
  const __m512i low = _mm512_broadcast_i32x4(BY_LOW_HALF), high = _mm512_broadcast_i32x4(BY_HIGH_HALF);
  const __m512i nibble = _mm512_set1_epi8(15), *in = (const __m512i *)counters;
  u64 hit = 0;
  _Pragma("GCC unroll 8") for (int line = PAGE_SIZE / LINE - 1; line >= 0; line--)
    hit = 2 * hit + (_mm512_test_epi64_mask(in[line], in[line]) != 0);
  __m512i fresh = _mm512_setzero_si512();
  for (u64 rest = hit; rest; rest &= rest - 1) {
    int i = __builtin_ctzl(rest);
    __m512i by_low = _mm512_shuffle_epi8(low, in[i] & nibble);
    __m512i by_high = _mm512_shuffle_epi8(high, _mm512_srli_epi16(in[i], 4) & nibble);
    fresh |= _mm512_max_epu8(by_low, by_high) & ((const __m512i *)virgin)[i];
  }
  *news |= _mm512_test_epi64_mask(fresh, fresh) != 0;
  return hit;
}

__attribute__((target("avx2"))) static u64 scan_avx2(const u8 *counters, const u8 *virgin, bool *news) {
  const __m256i low = _mm256_broadcastsi128_si256(BY_LOW_HALF), high = _mm256_broadcastsi128_si256(BY_HIGH_HALF);
  const __m256i nibble = _mm256_set1_epi8(15), *in = (const __m256i *)counters;
  u64 hit = 0;
  for (int line = PAGE_SIZE / LINE - 1; line >= 0; line--) {
    __m256i any = _mm256_or_si256(in[2 * line], in[2 * line + 1]);
    hit = 2 * hit + !_mm256_testz_si256(any, any);
  }
  __m256i fresh = _mm256_setzero_si256();
  for (u64 rest = hit; rest; rest &= rest - 1)
    for (int i = 2 * __builtin_ctzl(rest), end = i + 2; i < end; i++) {
      __m256i by_low = _mm256_shuffle_epi8(low, _mm256_and_si256(in[i], nibble));
      __m256i by_high = _mm256_shuffle_epi8(high, _mm256_and_si256(_mm256_srli_epi16(in[i], 4), nibble));
      __m256i bucket = _mm256_max_epu8(by_low, by_high);
      fresh = _mm256_or_si256(fresh, _mm256_and_si256(bucket, ((const __m256i *)virgin)[i]));
    }
  *news |= !_mm256_testz_si256(fresh, fresh);
  return hit;
}

static u64 scan_portable(const u8 *counters, const u8 *virgin, bool *news) {
  u64 hit = 0;
  for (u64 at = 0; at < PAGE_SIZE; at += 8) {
    if (!*(const u64 *)(counters + at)) continue;
    hit |= 1UL << at / LINE;
    for (u64 i = at; i < at + 8; i++) *news |= (buckets[counters[i]] & virgin[i]) != 0;
  }
  return hit;
}

// Returns a bit for every counter of a line that is not zero.
__attribute__((target("sse2"))) static u64 counted_in(const u8 *counters) {
  const __m128i *line = (const __m128i *)counters;
  u64 zeros = 0;
  for (u64 i = 0; i < LINE / sizeof *line; i++)
    zeros |= (u64)_mm_movemask_epi8(_mm_cmpeq_epi8(line[i], _mm_setzero_si128())) << i * sizeof *line;
  return ~zeros;
}

static bool is_accepted(const struct run *r) { return r->status == STATUS_EXITED && !r->code; }

static u8 *virgin_map(bool accepted) { return SHARED(accepted ? setup.accepted : setup.virgin); }

static void take_out(u32 counter, u8 bucket, bool accepted) {
  u8 *of_all = virgin_map(false) + counter, *of_accepted = virgin_map(true) + counter;
  *of_all &= ~bucket;
  if (accepted || *of_accepted != 0xff) *of_accepted = *of_all;
}

static void trace_line(struct run *r, const u8 *counters, u32 first, bool learn) {
  const u8 *virgin = virgin_map(is_accepted(r)) + first;
  u32 *trace = (u32 *)SHARED(setup.traces) + r->trace_start;
  for (u64 rest = counted_in(counters); rest; rest &= rest - 1) {
    u32 i = __builtin_ctzl(rest);
    u8 bucket = buckets[counters[i]];
    trace[r->trace_size++] = (first + i) << 8 | bucket;
    if (!(bucket & virgin[i])) continue;
    r->facts |= virgin_map(false)[first + i] == 0xff ? FACT_NEW_COUNTS | FACT_NEW_EDGE : FACT_NEW_COUNTS;
    if (learn) take_out(first + i, bucket, is_accepted(r));
  }
}

static u64 sign_line(const u8 *counters, u32 first) {
  u64 sum = 0;
  for (u64 rest = counted_in(counters); rest; rest &= rest - 1) {
    u32 i = __builtin_ctzl(rest);
    sum += mix((first + i) << 8 | buckets[counters[i]]);
  }
  return sum;
}

static u64 sign(const u64 *hits) {
  u64 sum = 0;
  for (u32 i = 0; i < live; i++)
    for (u64 rest = hits[i]; rest; rest &= rest - 1) {
      u32 at = LINE * __builtin_ctzl(rest);
      sum += sign_line(pages[i].counters + at, pages[i].first + at);
    }
  return sum;
}

__attribute__((target("sse2"))) static void clear_lines(u8 *counters, u64 hit) {
  for (; hit; hit &= hit - 1) {
    __m128i *line = (__m128i *)(counters + LINE * __builtin_ctzl(hit));
    for (u64 i = 0; i < LINE / sizeof *line; i++) line[i] = _mm_setzero_si128();
  }
}

void collect_coverage(struct run *r) {
  static u64 hits[MAX_PAGES];
  bool news = false;
  for (u32 i = 0; i < live; i++) {
    const u8 *virgin = virgin_map(is_accepted(r)) + pages[i].first;
    hits[i] = (has_avx512 ? scan_avx512 : has_avx2 ? scan_avx2 : scan_portable)(pages[i].counters, virgin, &news);
  }
  bool learn = control->options & OPTION_LEARN && r->status <= STATUS_TRIPPED;
  bool is_finding = r->status == STATUS_TIMED_OUT || r->status == STATUS_CRASHED || r->handled;
  if (control->options & OPTION_TRACE || (learn && news) || is_finding) {
    r->facts |= FACT_TRACED;
    r->trace_start = MIN(control->trace_used, setup.trace_limit - setup.counter_count);
    r->trace_size = 0;
    for (u32 i = 0; i < live; i++)
      for (u64 rest = hits[i]; rest; rest &= rest - 1) {
        u32 at = LINE * __builtin_ctzl(rest);
        trace_line(r, pages[i].counters + at, pages[i].first + at, learn);
      }
    control->trace_used += r->trace_size;
  }
  if (control->options & OPTION_SIGN) r->signature = sign(hits);
  for (u32 i = 0; i < live; i++) clear_lines(pages[i].counters, hits[i]);
}

static struct count {
  u8 *counter;
  u8 value;
} *kept;
static u32 kept_count;

// The marks of targets and waypoints stay, as they do from any start-up.
void forget_counts(void) {
  zero(SHARED(setup.counters + MAX_TARGETS), VALUE_COUNTERS);
  zero(SHARED(setup.counters + OWN_COUNTERS), setup.counter_count - OWN_COUNTERS);
}

bool keep_counts(void) {
  kept = reserve(setup.counter_count * sizeof *kept);
  for (u32 i = 0; kept && i < page_count; i++)
    for (u8 *counter = pages[i].counters; counter < pages[i].counters + PAGE_SIZE; counter++) {
      if (!*counter || pages[i].first < OWN_COUNTERS) continue;
      kept[kept_count++] = (struct count){counter, *counter};
      *counter = 0;
    }
  return kept;
}

void restore_counts(void) {
  for (const struct count *c = kept; c < kept + kept_count; c++) *c->counter = c->value;
}
