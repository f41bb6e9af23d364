// What the snapshot knows of glibc, to spare runs work that has no effect.
#pragma once
#include "memory.h"

// linking.c
struct link_map;
const struct link_map *find_glibc(const struct link_map *first); // NULL also if it was rewritten: its coverage counts
const struct link_map *first_loaded(const struct header *program);
void *symbol_of(const struct link_map *library, const char *name);
// Visits each slot through which a file calls a function of another.
void each_call_slot(const struct link_map *first, void (*visit)(u64 *slot));

// printing.c
void shorten_printing(void);
