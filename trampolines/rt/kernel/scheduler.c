// Gives the threads their turns, in a fixed order. A turn ends when a call waits, or after a count of calls.
#include "file.h"
#include "process.h"
#include "scheduler.h"
#include "thread.h"

enum {
  CALLS_PER_TURN = 256,
  TURN_NANOS = 256000,     // the work that these count as
  YIELD_NANOS = 20000,     // so that a thread which yields in a loop soon sees a sleeper wake
  MAX_SETTLING_TURNS = 64, // that the other threads get before the snapshot
};

static RESTORED u32 calls_left = CALLS_PER_TURN;
static RESTORED bool turn_is_over;

bool is_concurrent(void) { return live_threads > 1 || has_armed_timer(); }

static void end_turn(u64 work) {
  count_work(work);
  turn_is_over = true;
  needs_scheduler = true;
}

i64 sys_sched_yield(const struct call *c) {
  (void)c;
  end_turn(YIELD_NANOS);
  return 0;
}

// Its number stays in rax, and it goes back to the instruction.
static void repeat_call(struct thread *t) {
  t->call.resume = nominal_pc(t->call.resume) - SYSCALL_SIZE;
  t->state = RETURNING;
}

static void return_from_call(struct thread *t, i64 result) {
  if (result != -EINTR) end_temporary_mask();
  t->call.number = result;
  t->state = RETURNING;
}

static void interrupt_call(struct thread *t) {
  signal_set own = due_signals(t) & t->pending;
  int number = __builtin_ctzl(own ? own : due_signals(t)) + 1;
  if (t->wait.progress) return_from_call(t, t->wait.progress);
  else if (t->wait.always_restarts || action_of(number).flags & SA_RESTART) repeat_call(t);
  else return_from_call(t, -EINTR);
}

// Takes what the current thread's call gave.
static void settle(i64 result) {
  if (result != NOT_YET) return_from_call(current, result);
  else if (due_signals(current)) interrupt_call(current);
  if (current->state == CALLING) return;
  if (current->wait.held) drop_reference(current->wait.held);
  current->wait = (struct wait){0};
}

// Makes a thread the current one. Returns whether it can go on, and notes if its call got further without ending.
static bool try_thread(struct thread *t, bool *moved) {
  current = t;
  if (t->state != CALLING) return t->state != EXITED;
  u64 progress = t->wait.progress;
  t->wait.wake = 0;
  settle(t->wait.held ? call_with_file(&t->call, t->wait.held) : t->call.row->handler(&t->call));
  *moved |= t->wait.progress != progress;
  return t->state != CALLING;
}

// The thread whose turn it was comes last.
static void choose_next(void) {
  struct thread *last = current;
  for (;;) {
    expire_timers();
    bool moved = false;
    struct thread *t = last;
    do {
      t = t->next ? t->next : &first_thread;
      if (try_thread(t, &moved)) return;
    } while (t != last);
    if (!moved) pass_time();
  }
}

// Leaves the thread that is to go on as the current one, with the processor, and RETURNING or INTERRUPTED.
static void schedule(void) {
  if (any_signal_pending()) die_of_fatal_signal();
  if (turn_is_over) look_for_polling();
  bool can_go_on = current->state == RETURNING || current->state == INTERRUPTED;
  if (!can_go_on || (turn_is_over && !due_signals(current))) {
    choose_next();
    calls_left = CALLS_PER_TURN;
    turn_is_over = false;
  }
  give_processor_to(current);
  deliver_signals();
  needs_scheduler = turn_is_over;
}

static _Noreturn void resume_interrupted(void) {
  current->state = CALLING;
  current->registers.pc = actual_pc(current->registers.pc);
  resume_registers(&current->registers);
}

// The call may become another thread's.
static i64 schedule_after(struct call *c) {
  schedule();
  if (current->state == INTERRUPTED) resume_interrupted();
  current->state = CALLING;
  *c = current->call;
  c->resume = actual_pc(c->resume);
  return c->number;
}

i64 carry_out(struct call *c) {
  i64 result = c->row->handler(c);
  if (result == -ENOENT) note_missed_path(c);
  calls_left--;
  if (result != NOT_YET && !needs_scheduler && calls_left) return result;
  if (!calls_left) {
    calls_left = CALLS_PER_TURN;
    end_turn(TURN_NANOS);
  }
  if (current->state == CALLING) {
    current->call = *c;
    settle(result);
  }
  return schedule_after(c);
}

// Threads that start-up made get to where they wait before the snapshot is taken, or each run would take them there.
// If this returns true, c has become the result of another thread's call, and this one will be made again.
bool let_others_go_first(struct call *c) {
  static u32 turns;
  if (live_threads == 1 || turns == MAX_SETTLING_TURNS) return false;
  turns++;
  struct thread *self = current;
  bool moved = false;
  EACH_THREAD(t) {
    if (t == self || !try_thread(t, &moved)) continue;
    self->call = *c;
    repeat_call(self);
    c->number = schedule_after(c);
    return true;
  }
  current = self;
  return false;
}

// The real kernel has put the vector registers in the frame, and reset them.
void load_vectors_of(const ucontext_t *context) { load_vectors((const struct vectors *)context->uc_mcontext.fpregs); }

void interrupt(const ucontext_t *context) {
  copy(&current->registers, context->uc_mcontext.gregs, sizeof current->registers);
  load_vectors_of(context);
  current->state = INTERRUPTED;
}

void interrupt_by_fault(const siginfo_t *info, const ucontext_t *context) {
  interrupt(context);
  note_trap(context);
  force_signal((const struct signal *)info);
}

// Linux would send a thread that is in a restartable sequence back to its start.
void interrupt_by_tick(const ucontext_t *context, u64 nanos_passed) {
  u64 sequence = 0;
  if (current->sequences) copy_in(&sequence, current->sequences + sizeof(u64), sizeof sequence);
  if (sequence) step_aside(REASON_SYSCALL, SYS_rseq);
  interrupt(context);
  end_turn(nanos_passed);
}

_Noreturn void continue_program(void) {
  schedule();
  if (current->state == RETURNING) registers_from_call(current);
  resume_interrupted();
}
