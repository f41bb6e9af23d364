// What the runtime tells the fuzzer besides the results of runs, so that a campaign can advise its user.
#pragma once
#include "run.h"

// notices.c
void note(u32 kind, u64 addr, const char *text); // one that was told lately is dropped
void note_sample(u64 pc);                        // of where the time goes
