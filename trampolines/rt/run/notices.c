// Writes the notices and the samples. Both are rings, which the fuzzer reads between batches.
#include "notices.h"

static struct sightings *const seen = &control->seen;

void note(u32 kind, u64 addr, const char *text) {
  u64 hash = mix(kind ^ addr), size = 0;
  for (; text[size]; size++) hash = mix(hash + (u8)text[size]);
  u32 *told = &seen->told[hash % LENGTH(seen->told)];
  if (*told == hash >> 32 || size >= NOTICE_SIZE) return;
  *told = hash >> 32;
  struct notice *n = &seen->notices[seen->notice_count++ % MAX_NOTICES];
  n->kind = kind;
  n->addr = addr;
  copy(n->text, text, size + 1);
}

void note_sample(u64 pc) { seen->samples[seen->sample_count++ % MAX_SAMPLES] = pc; }
