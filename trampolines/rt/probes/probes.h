// The layer that answers the probes of the rewritten modules.
#pragma once
#include "../run/run.h"

// edges.c
void log_entry(const struct module *m, u32 function, const u64 *sp, const struct probe *p);
void log_jump(const struct module *m, u32 block, u64 destination);
void log_start(const struct module *m, u32 kind, u32 block, u64 argument, u32 way);

// detours.c
bool is_on_detour(const u64 *sp);

// compares.c
static inline u64 truncated(u64 value, u32 size) { return value & ~0UL >> (64 - 8 * size); }
void log_numbers(u32 site, u32 size, u64 a, u64 b);
void log_strings(u32 site, u64 a, u64 b, u64 length);
void log_argument(u32 site, u64 value, u64 size);

// values.c
void count_values(u32 site, u32 size, u64 a, u64 b);
void count_access(u32 site, u64 addr);
void count_depth(u32 target, const u64 *sp);

// hooks.c
hook_fn on_probe;

// attach.c
void attach_modules(const struct header *program);
void drop_unloaded_modules(void); // before the snapshot
void settle_modules(void);        // at it: one that a run loads from now on goes with that run
