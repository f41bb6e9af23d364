// What the snapshot knows of glibc, to spare runs work that has no effect.
#pragma once
#include "../run/process.h"
#include "memory.h"

// linking.c
const struct link_map *find_glibc(const struct link_map *first); // NULL also if it was rewritten: its coverage counts
void *symbol_of(const struct link_map *library, const char *name);

// printing.c
void shorten_printing(void);
