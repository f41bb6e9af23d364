// The limit on a run's time, and the timer by which the snapshot process keeps it.
#pragma once
#include "run.h"

enum { TICK = 64, SPIN_TICK = 62 }; // the signals of this timer, and of the one that looks for spins

u64 timeout_nanos(void);      // of a run of this batch
bool create_timer(void);
void set_timer(void);         // before each batch
void restart_ticks(void);     // before each run
void note_tick(bool running); // from the signal's handler
bool is_out_of_time(void);

// No tick comes during the handler of another. That handler sets in_tick, and whatever keeps it from returning calls abandon_tick.
extern volatile bool in_tick;
void handle_ticks(handler_fn *handler);
void abandon_tick(void);
