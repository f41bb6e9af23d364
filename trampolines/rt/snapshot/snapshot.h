// The snapshot executor. The program runs until it first touches its input.
// From then on each run starts at that system call, in the same process.
#pragma once
#include "../run/timer.h"
#include "memory.h"

// switch.S
_Noreturn void on_own_stack(void (*function)(void));
_Noreturn void resume_program(struct call *c);

// shortcut.c
void reserve_shortcuts(void);
void claim_shortcuts(void);
u64 add_shortcut(u64 site, u64 number, void (*handler)(void));

// snapshot.c
extern bool snapshot_taken;
void prepare_snapshot(void);
void serve_syscall(struct call *c);
void moved_resume(u64 from, u64 to);
void count_tick(u64 pc);

// enter.S
void enter_syscall(void);

// traps.c
void start_snapshot_process(void);
