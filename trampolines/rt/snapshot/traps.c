// The signals by which the snapshot process gets control: system calls, faults and timers.
#include "../run/clock.h"
#include "../run/process.h"
#include "snapshot.h"

#include <sys/prctl.h>

enum { BY_USER_DISPATCH = 2 }; // a code of SIGSYS
enum { FAULT_WRITE = 2, FAULT_FETCH = 16, FAULT_KEY = 32 }; // bits of a page fault's error code

// The real handler is never returned from. On the runtime's stack, it is the runtime that has failed.
static _Noreturn void hand_to_program(const siginfo_t *info, const ucontext_t *context) {
  const greg_t *registers = context->uc_mcontext.gregs;
  if (is_runtime_memory(registers[REG_RSP])) die_of(info->si_signo, registers[REG_RIP], registers[REG_RSP]);
  if (is_out_of_time()) time_out();
  load_keys();
  interrupt_by_fault(info, context);
  on_own_stack(continue_program);
}

static void on_syscall(int number, siginfo_t *info, ucontext_t *context) {
  (void)number;
  greg_t *registers = context->uc_mcontext.gregs;
  u64 next = registers[REG_RIP], site = next - SYSCALL_SIZE;
  if (info->si_code != BY_USER_DISPATCH) hand_to_program(info, context);
  if (!is_syscall_instruction(site)) step_aside(REASON_SYSCALL, info->si_syscall); // int $0x80
  if (snapshot_taken) add_shortcut(site, info->si_syscall, enter_syscall);
  registers[REG_RCX] = actual_pc(next);
  registers[REG_RIP] = (greg_t)enter_syscall;
}

static u8 attempted(u64 error) {
  if (error & FAULT_WRITE) return PROT_WRITE;
  return error & FAULT_FETCH ? PROT_EXEC : PROT_READ;
}

// What the program has unmapped is only protected, perhaps by a key. It is told what Linux would have told it.
static void disguise_fault(int number, siginfo_t *info, greg_t *registers) {
  const struct area *a = area_at(current_areas(), (u64)info->si_addr);
  info->si_signo = number;
  if (number == SIGBUS) info->si_code = BUS_ADRERR;
  else info->si_code = a && is_vacant(a) ? SEGV_MAPERR : SEGV_ACCERR;
  info->si_pkey = 0;
  registers[REG_ERR] &= ~FAULT_KEY;
}

static void on_fault(int number, siginfo_t *info, ucontext_t *context) {
  greg_t *registers = context->uc_mcontext.gregs;
  u64 addr = (u64)info->si_addr;
  load_keys();
  if (!snapshot_taken && number == SIGSEGV && is_word(addr)) take_snapshot_at(context);
  if (snapshot_taken && number == SIGSEGV && (info->si_code == SEGV_ACCERR || info->si_code == SEGV_PKUERR)) {
    number = resolve_fault(addr, attempted(registers[REG_ERR]));
    if (!number || counters_fault(addr) || wake_module(addr)) return;
    disguise_fault(number, info, registers);
  }
  if (!recover_from_fault(context)) hand_to_program(info, context);
}

static void on_breakpoint(int number, siginfo_t *info, ucontext_t *context) {
  greg_t *pc = &context->uc_mcontext.gregs[REG_RIP];
  u64 breakpoint = *pc - 1;
  if (info->si_code == SI_KERNEL && undo_shortcut(breakpoint)) *pc = actual_pc(breakpoint);
  else on_fault(number, info, context);
}

static void on_spin_tick(ucontext_t *context) {
  u64 passed = look_for_spin(context, !snapshot_taken);
  if (!passed) return;
  load_keys();
  interrupt_by_tick(context, passed);
  abandon_tick();
  on_own_stack(continue_program);
}

static void on_tick(int number, siginfo_t *info, ucontext_t *context) {
  (void)info;
  in_tick = true;
  if (number == SPIN_TICK) on_spin_tick(context);
  else count_tick(context->uc_mcontext.gregs[REG_RIP]);
  in_tick = false;
}

void start_snapshot_process(int process) {
  static const u8 faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
  prepare_snapshot(process);
  protect_words(PROT_NONE);
  start_kernel();
  for (u64 i = 0; i < LENGTH(faults); i++) handle_signal(faults[i], on_fault);
  handle_signal(SIGTRAP, on_breakpoint);
  handle_signal(SIGSYS, on_syscall);
  handle_ticks(on_tick);
  if (!redirect_clocks(&(struct clock_functions){enter_clock_gettime, enter_gettimeofday, enter_time}))
    step_aside(REASON_KERNEL, 0);
  u64 size = __etext - __executable_start;
  if (failed(sys(prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, __executable_start, size, NULL)))
    step_aside(REASON_KERNEL, 0);
}
