// The snapshot executor. The program runs until it first touches its input.
// From then on each run starts there, in the same process.
#pragma once
#include "../kernel/scheduler.h"
#include "../run/timer.h"
#include "memory.h"

// switch.S
_Noreturn void on_own_stack(void (*function)(void));
_Noreturn void resume_program(struct call *c);

// movable.c
enum { MIN_MOVED = JUMP_SIZE - SYSCALL_SIZE };
u64 movable_size(const u8 *code); // of the instruction there, if it can be moved and makes room for a jump; or else 0

// shortcut.c
void reserve_shortcuts(void);
void claim_shortcuts(void);
void add_shortcut(u64 site, u64 number, void (*handler)(void));
bool undo_shortcut(u64 breakpoint); // false if that int3 is not part of one

// spin.c
void watch_for_spins(void);
// Returns 0, or else the thread is to be interrupted, and so many nanoseconds have passed.
u64 look_for_spin(const ucontext_t *context, bool is_start_up);

// thread_view.c
void show_own_threads(void); // to the tripwires

// snapshot.c
extern bool snapshot_taken;
void prepare_snapshot(int process);
_Noreturn void take_snapshot_at(const ucontext_t *context); // a fault on an argument or a variable of the input
void serve_syscall(struct call *c);
void count_tick(u64 pc);

// enter.S
void enter_syscall(void);
void enter_clock_gettime(void), enter_gettimeofday(void), enter_time(void);

// traps.c
void start_snapshot_process(int process);
