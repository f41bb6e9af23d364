// Acts on the signals that are due when a thread goes on: it drops them, starts their handlers, or ends the run.
#include "scheduler.h"
#include "thread.h"

enum {
  // A handler may turn one of these into an exit, which hides a crash.
  CRASHES = 1 << (SIGSEGV - 1) | 1 << (SIGBUS - 1) | 1 << (SIGFPE - 1) | 1 << (SIGILL - 1) | 1 << (SIGABRT - 1) |
            1 << (SIGTRAP - 1),
  FLAG_INTERRUPTS = 0x200,
  FLAG_OVERFLOW = 0x800,
};

// The thread must be RETURNING. Its call has the flags as lahf and seto leave them.
void registers_from_call(struct thread *t) {
  struct call c = t->call;
  u64 flags = (u8)(c.flags >> 8) | (c.flags & 1 ? FLAG_OVERFLOW : 0) | FLAG_INTERRUPTS;
  t->registers = (struct registers){
      .rax = c.number, .rdi = c.arg[0], .rsi = c.arg[1], .rdx = c.arg[2], .r10 = c.arg[3], .r8 = c.arg[4], .r9 = c.arg[5],
      .rbx = c.rbx, .rbp = c.rbp, .r12 = c.r12, .r13 = c.r13, .r14 = c.r14, .r15 = c.r15,
      .rcx = nominal_pc(c.resume), .r11 = flags, .sp = c.sp, .pc = c.resume, .flags = flags,
  };
  t->state = INTERRUPTED;
}

_Noreturn void die_of(int number, u64 pc, u64 sp) {
  note_crash_places(nominal_pc(pc), sp);
  end_run(STATUS_CRASHED, number);
}

// A handler that raises its signal again dies far from the cause, which is noted already.
static _Noreturn void die_at(const struct thread *t, int number, bool is_fault) {
  if (run->handled == (u32)number && !is_fault) end_run(STATUS_CRASHED, number);
  if (t->state == INTERRUPTED) die_of(number, t->registers.pc, t->registers.sp);
  die_of(number, t->call.resume, t->call.sp);
}

// A signal that is to kill another thread does not wait for its turn. The current one gets the blame.
void die_of_fatal_signal(void) {
  if (due_signals(current)) return;
  EACH_THREAD(t) {
    signal_set fatal = due_signals(t) & ~caught_signals;
    if (fatal) die_at(current, __builtin_ctzl(fatal) + 1, false);
  }
}

static void deliver(const struct signal *s) {
  signal_set bit = signal_bit(s->number);
  if (ignored_signals & bit) return;
  if (!(caught_signals & bit)) die_at(current, s->number, s->code > 0);
  if (current->state == RETURNING) registers_from_call(current);
  if (CRASHES & bit) {
    run->handled = s->number;
    note_crash_places(nominal_pc(current->registers.pc), current->registers.sp);
  }
  struct action action = action_of(s->number);
  if (action.flags & SA_RESETHAND) reset_handler(s->number);
  if (enter_handler(s, &action)) return;
  if (s->number == SIGSEGV) reset_handler(SIGSEGV);
  force_signal(&(struct signal){.number = SIGSEGV, .code = SI_KERNEL});
}

// Each frame goes on top of the last, so the handlers run in the reverse order.
void deliver_signals(void) {
  for (;;) {
    struct signal s;
    if (dequeue_signal(~current->blocked, process_signals_for(current), &s)) deliver(&s);
    else if (current->has_temporary_mask) end_temporary_mask();
    else return;
  }
}
