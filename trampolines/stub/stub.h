// The stub: the little code that every rewritten module carries. It serves the probes and AFL++, and in a
// campaign it loads the runtime. Users store it, so whatever may need mending later belongs in the runtime.
#pragma once
#include "../rt/base/base.h"

// entry.S
extern const struct header header;
extern struct stub stub;

// shadow.c
bool is_mapped(u64 addr);
void prepare_shadow(void);

// afl.c
void serve_afl(char **environment);

// probes.c
void go_idle(void); // there is no campaign

#define NO_CAMPAIGN 1 // in stub.hook
