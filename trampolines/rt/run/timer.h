// The limit on a run's time, and the timer by which the snapshot process keeps it.
#pragma once
#include "run.h"

enum { TICK = 64 }; // the timer's signal

u64 timeout_nanos(void);      // of a run of this batch
bool create_timer(void);
void set_timer(void);         // before each batch
void restart_ticks(void);     // before each run
void note_tick(bool running); // from the signal's handler
bool is_out_of_time(void);
