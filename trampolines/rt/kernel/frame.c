// The frame that a handler finds on its stack, laid out as Linux does it, and the return through it.
#include "thread.h"

enum {
  HAS_RESTORER = 0x04000000,
  CONTEXT_HAS_XSAVE = 1,
  CONTEXT_HAS_SS = 2 | 4, // UC_SIGCONTEXT_SS and UC_STRICT_RESTORE_SS
  CODE_SEGMENT = 0x33,
  STACK_SEGMENT = 0x2b,
  X87_AND_SSE = 3,
  STACK_ALIGNMENT = 16,
  FLAG_TRAP = 0x100,
  FLAG_DIRECTION = 0x400,
  FLAG_RESUME = 0x10000,
  CHANGEABLE_FLAGS = 0x50dd5, // by a handler: those above, the arithmetic ones, and the check of alignment
};

struct trap {
  u64 error, number, old_mask, addr;
};

struct frame {
  u64 restorer;
  struct context {
    u64 flags, link;
    stack_t stack;
    struct registers registers;
    u16 cs, gs, fs, ss;
    struct trap trap;
    u64 vectors, reserved[8];
    signal_set mask;
  } context;
  struct signal signal; // the start of a siginfo_t
  u8 rest_of_info[sizeof(siginfo_t) - sizeof(struct signal)];
};
_Static_assert(offsetof(struct context, mask) == offsetof(ucontext_t, uc_sigmask), "the C library has another layout");

static RESTORED struct trap last_trap; // every frame shows it

void note_trap(const ucontext_t *real) { last_trap = ((const struct context *)real)->trap; }

// As a fault, it kills unless a handler can take it at once.
void force_signal(const struct signal *s) {
  signal_set bit = signal_bit(s->number);
  if ((current->blocked | ignored_signals) & bit) reset_handler(s->number);
  current->blocked &= ~bit;
  queue_signal(current, s);
}

static u64 size_of_vectors(void) { return processor.vectors_size + (processor.features ? FP_XSTATE_MAGIC2_SIZE : 0); }

static i64 write_vectors(u64 addr) {
  static struct vectors v; // what xsave skips stays zero
  save_vectors(&v);
  if (processor.features) {
    v.in_use |= X87_AND_SSE;
    v.note = (typeof(v.note)){FP_XSTATE_MAGIC1, size_of_vectors(), processor.features, processor.vectors_size, {0}};
    *(u32 *)((u8 *)&v + processor.vectors_size) = FP_XSTATE_MAGIC2;
  }
  return copy_out(addr, &v, size_of_vectors());
}

// Whatever would make the processor fault is refused.
static bool read_vectors(u64 addr) {
  static struct vectors v;
  if (!addr) {
    reset_vectors();
    return true;
  }
  if (copy_in(&v, addr, offsetof(struct vectors, in_use))) return false;
  bool is_extended = processor.features && v.note.magic == FP_XSTATE_MAGIC1;
  if (is_extended && copy_in(&v, addr, processor.vectors_size)) return false;
  v.in_use = is_extended ? v.in_use & processor.features : X87_AND_SSE;
  zero(v.reserved, sizeof v.reserved);
  if (addr % STACK_ALIGNMENT || v.mxcsr & ~processor.mxcsr_mask) return false;
  load_vectors(&v);
  return true;
}

static struct context context_of(const struct thread *t, u64 vectors) {
  struct context context = {
      .flags = CONTEXT_HAS_SS | (processor.features ? CONTEXT_HAS_XSAVE : 0),
      .stack = t->signal_stack,
      .registers = t->registers,
      .cs = CODE_SEGMENT,
      .ss = STACK_SEGMENT,
      .trap = last_trap,
      .vectors = vectors,
      .mask = t->has_temporary_mask ? t->usual_mask : t->blocked,
  };
  context.registers.pc = nominal_pc(t->registers.pc);
  context.trap.old_mask = context.mask;
  return context;
}

// Returns the frame's address, or 0.
static u64 write_frame(const struct signal *s, const struct action *action) {
  const stack_t *stack = &current->signal_stack;
  u64 top = current->registers.sp - RED_ZONE;
  bool is_nested = runs_on_signal_stack(current->registers.sp);
  bool changes_stack = action->flags & SA_ONSTACK && stack->ss_size && !runs_on_signal_stack(top);
  if (changes_stack) top = (u64)stack->ss_sp + stack->ss_size;
  u64 vectors = (top - size_of_vectors()) & -_Alignof(struct vectors);
  u64 addr = ((vectors - sizeof(struct frame)) & -STACK_ALIGNMENT) - sizeof(u64); // as after a call
  if ((is_nested || changes_stack) && !lies_on_signal_stack(addr)) return 0;
  struct frame frame = {.restorer = action->restorer, .context = context_of(current, vectors), .signal = *s};
  u64 size = action->flags & SA_SIGINFO ? sizeof frame : offsetof(struct frame, signal);
  return write_vectors(vectors) || copy_out(addr, &frame, size) ? 0 : addr;
}

// The current thread must be INTERRUPTED, and have the processor.
bool enter_handler(const struct signal *s, const struct action *action) {
  u64 frame = action->flags & HAS_RESTORER ? write_frame(s, action) : 0;
  if (!frame) return false;
  struct registers *r = &current->registers;
  r->rdi = s->number;
  r->rsi = frame + offsetof(struct frame, signal);
  r->rdx = frame + offsetof(struct frame, context);
  r->rax = 0;
  r->sp = frame;
  r->pc = action->handler;
  r->flags &= ~(FLAG_TRAP | FLAG_DIRECTION | FLAG_RESUME);
  reset_vectors();
  current->has_temporary_mask = false;
  current->blocked |= action->mask | (action->flags & SA_NODEFER ? 0 : signal_bit(s->number));
  if (current->signal_stack.ss_flags & STACK_AUTODISARM) current->signal_stack = (stack_t){.ss_flags = SS_DISABLE};
  return true;
}

i64 sys_rt_sigreturn(const struct call *c) {
  struct context context;
  if (copy_in(&context, c->sp, sizeof context) || !read_vectors(context.vectors)) {
    force_signal(&(struct signal){.number = SIGSEGV, .code = SI_KERNEL});
    return 0;
  }
  if (context.cs != CODE_SEGMENT) step_aside(REASON_SYSCALL, c->number);
  current->blocked = context.mask & ~UNBLOCKABLE;
  change_signal_stack(context.stack, c->sp);
  current->registers = context.registers;
  current->registers.flags &= CHANGEABLE_FLAGS;
  current->state = INTERRUPTED;
  needs_scheduler = true;
  return 0;
}
