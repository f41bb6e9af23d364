// The program's threads, which take turns on the process's one real thread, and their signals.
#pragma once
#include "../run/whereabouts.h"
#include "wait.h"

// All the general registers, in the order of a signal's frame and of resume.S.
struct registers {
  u64 r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, sp, pc, flags;
};

enum thread_state {
  CALLING,     // it runs, or its call is to be tried again
  RETURNING,   // its call is over, and the call's number has become the result
  INTERRUPTED, // it goes on from its registers
  EXITED,
};

// What a call keeps from one try to the next.
struct wait {
  u64 began, deadline;
  u64 wake; // when to try again at the latest, or 0
  u64 progress;
  struct file *held; // that it waits for, once another thread has closed the descriptor
  bool has_deadline; // which may be FOR_EVER
  bool always_restarts;
  struct futex_wait {
    enum { NOT_QUEUED, QUEUED, QUEUED_FOR_LOCK, WOKEN } state;
    u32 bits;
    u32 owner; // of the lock, whatever its word says by now
    u64 key, ticket;
  } futex;
};

struct thread {
  struct thread *next; // in the order of their turns
  u32 id;
  u16 index; // in that order
  u8 state;
  union {
    struct call call;
    struct registers registers;
  };
  u64 block;                     // the base of fs, while another thread has the processor
  const struct vectors *vectors; // and the vector registers
  struct wait wait;
  struct timeout { // its last wait that a jump of the clock ended
    u64 place, registers; // as hashes
  } last_timeout;

  signal_set blocked, pending;
  signal_set usual_mask; // while a call has another
  bool has_temporary_mask;
  stack_t signal_stack;

  u64 cleared_id, robust_list, sequences; // addresses that it has registered
  char name[16];
  struct whereabouts whereabouts;
};

// threads.c
enum { MAX_THREADS = 256 }; // at one time; their usual stacks come to 2 GiB
extern struct thread first_thread, *current;
extern u32 live_threads;
extern bool needs_scheduler; // the call may not simply return
#define EACH_THREAD(t) \
  for (struct thread *t = &first_thread; t; t = t->next) \
    if (t->state != EXITED)
struct thread *new_thread(void); // NULL at the limit
struct thread *find_thread(u32 id); // the first is found even after its exit

// processor.c
enum { MAX_VECTORS_SIZE = 2688 }; // with AVX-512
// What fxsave or xsave writes.
struct vectors {
  u8 x87_control[24];
  u32 mxcsr, mxcsr_mask;
  u8 registers[432];
  struct { // Linux says here what follows
    u32 magic, whole_size;
    u64 features;
    u32 size, unused[7];
  } note;
  u64 in_use, reserved[7];
  u8 extended[MAX_VECTORS_SIZE - 576];
  u32 room_for_end_mark;
} __attribute__((aligned(64)));
extern struct processor {
  u64 features; // those that xsave keeps for us, or 0 if there is only fxsave
  u32 vectors_size, mxcsr_mask;
  bool sets_block;
} processor;
void examine_processor(void);
void save_vectors(struct vectors *to);
void load_vectors(const struct vectors *from);
void reset_vectors(void);
bool keep_vectors(struct thread *t); // the processor's, for that thread; false if there is no room
void give_processor_to(struct thread *t);

// resume.S
_Noreturn void resume_registers(const struct registers *r);

// moved.c
u64 nominal_pc(u64 pc); // the reverse of actual_pc

// time.c
void adopt_clocks(void);
u64 work_time(void); // the run's clock without its jumps
void count_work(u64 span);
void jump_to(u64 time);
bool is_clock(u32 clock);
bool counts_work(u32 clock);
i64 check_waiting_clock(u32 clock, u64 number);

// pending.c
// What Linux keeps of a siginfo_t.
struct signal {
  i32 number, error, code, unused;
  union {
    struct {
      u32 sender, user;
      u64 value;
    };
    struct {
      i32 timer, overrun;
    };
    u64 addr;
    u64 words[4];
  };
};
extern signal_set process_pending;
bool any_signal_pending(void);
bool queue_signal(struct thread *to, const struct signal *s); // to is NULL for the process; false if there is no room
bool dequeue_signal(signal_set of_thread, signal_set of_process, struct signal *s);
void discard_signals(signal_set numbers, const struct thread *only); // only may be NULL
struct signal *queued_by_timer(i32 timer);
void discard_timer_signal(i32 timer);

// signals.c
extern signal_set caught_signals, ignored_signals;
#define UNBLOCKABLE (1UL << (SIGKILL - 1) | 1UL << (SIGSTOP - 1))
enum { LAST_SIGNAL = 64 };
void adopt_actions(void);
struct action action_of(int number);
void reset_handler(int number);
bool send_signal(struct thread *to, const struct signal *s); // as queue_signal, but an ignored one is dropped
struct signal signal_from_self(int number, int code);
signal_set process_signals_for(const struct thread *t); // those of the process that would go to it
signal_set due_signals(const struct thread *t);         // those that would run a handler or kill
void end_temporary_mask(void);

// signal_stack.c
enum { STACK_AUTODISARM = 1U << 31 };
bool lies_on_signal_stack(u64 sp);
bool runs_on_signal_stack(u64 sp);
i64 change_signal_stack(stack_t given, u64 sp);

// frame.c
void note_trap(const ucontext_t *real);
bool enter_handler(const struct signal *s, const struct action *action); // false if the frame does not fit
void force_signal(const struct signal *s);

// delivery.c
void registers_from_call(struct thread *t);
void deliver_signals(void);
void die_of_fatal_signal(void);

// timers.c
bool has_armed_timer(void);
u64 next_timer(void); // the run's time at which one is due
u64 next_single_timer(u64 after); // the same, of those that do not repeat
void expire_timers(void);

// deadlock.c
bool has_deadlock(void);

// idle.c
void pass_time(void);
void look_for_polling(void); // when a turn has ended by its count of calls
