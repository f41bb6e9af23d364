// The modules from run to run, the objects that the loader has loaded, and the limits of a run's process.
#pragma once
#include "run.h"

#include <link.h>

// modules.c
extern const struct program_files *own_files; // of the program that this process runs, which may be a guest
bool find_own_files(const struct header *program);
static inline const struct module *own_program(void) { return &modules[own_files->module]; }
void reset_states(u32 armed); // as a run begins
u64 finish_modules(void);     // as it ends; returns its length
void watch_modules(void);     // at the snapshot
bool wake_module(u64 addr);   // true if a fault there may be tried again
void lend_place(u32 module);  // to one that this run has loaded; what was there comes back at its end

// objects.c
u64 dynamic_value(const Elf64_Dyn *entries, i64 tag);                // 0 if there is none
const struct link_map *loaded_objects(const struct header *program); // NULL in a static program
void each_definition(const struct link_map *object, const char *name, void (*visit)(Elf64_Sym *, void *), void *context);
const struct link_map *find_symbol(const struct link_map *first, const char *name, u64 *addr); // returns its object, or NULL
void each_call_slot(const struct link_map *object, void (*visit)(u64 *slot));   // those that only its calls go through
void each_import_slot(const struct link_map *object, void (*visit)(u64 *slot)); // those, and its pointers to symbols
bool overwrite(void *at, const void *bytes, u64 size, int prot); // prot is what the page had

// Writes no closing zero, so the room must be zeroed. Returns the new end.
static inline char *append(char *to, const char *text) {
  while (*text) *to++ = *text++;
  return to;
}

// bounds.c
char *path_in_proc(char *path, i64 process, const char *name); // the same holds
void read_stack_limit(void);
bool outgrows_limits(i64 process, u64 *tasks); // of a forked run
void look_at_run(u64 pc);                      // from the snapshot, at a tick that finds it in the program
