// What the layers above the kernel know of threads and signals.
#pragma once
#include "kernel.h"

// processor.c
void save_processor(void);    // what the thread that runs has in it, beside its general registers
void restore_processor(void);
void with_first_thread_block(void (*function)(void));

// moved.c
void note_moved_instruction(u64 from, u64 to);
u64 actual_pc(u64 pc); // where the instruction is that the program believes to be there

// threads.c
extern bool was_concurrent; // in any run so far

// scheduler.c
bool is_concurrent(void); // there is another thread, or a timer
bool let_others_go_first(struct call *c);
void load_vectors_of(const ucontext_t *context);
// These take the program out of a real signal's handler. First one of these three:
void interrupt(const ucontext_t *context);
void interrupt_by_fault(const siginfo_t *info, const ucontext_t *context);
void interrupt_by_tick(const ucontext_t *context, u64 nanos_passed);
// and then, on the runtime's own stack:
_Noreturn void continue_program(void);

// idle.c
void forget_waits(void); // those of start-up
_Noreturn void time_out(void);
void conclude_run(void);

// peer.c
extern void (*before_message)(u32 index); // is called while it is set, before the peer reads that message of the input
bool peer_moves(void);                    // it calls, sends a message or hangs up; false if it has nothing to do

// delivery.c
_Noreturn void die_of(int number, u64 pc, u64 sp);
