// The signals by which the snapshot process gets control: system calls, faults and the timer.
#include "snapshot.h"

#include <sys/prctl.h>

enum { BY_USER_DISPATCH = 2 };                 // a code of SIGSYS
enum { FAULT_WRITE = 2, FAULT_FETCH = 16 };    // bits of a page fault's error code

static void on_syscall(int number, siginfo_t *info, ucontext_t *context) {
  greg_t *registers = context->uc_mcontext.gregs;
  u64 next = registers[REG_RIP], site = next - SYSCALL_SIZE;
  if (info->si_code != BY_USER_DISPATCH) deliver(number, next, registers[REG_RSP]);
  if (!is_syscall_instruction(site)) step_aside(REASON_SYSCALL, info->si_syscall); // int $0x80
  u64 resume = snapshot_taken ? add_shortcut(site, info->si_syscall, enter_syscall) : next;
  moved_resume(next, resume);
  registers[REG_RCX] = resume;
  registers[REG_RIP] = (greg_t)enter_syscall;
}

static u8 attempted(u64 error) {
  if (error & FAULT_WRITE) return PROT_WRITE;
  return error & FAULT_FETCH ? PROT_EXEC : PROT_READ;
}

static void on_fault(int number, siginfo_t *info, ucontext_t *context) {
  greg_t *registers = context->uc_mcontext.gregs;
  u64 addr = (u64)info->si_addr;
  load_keys();
  if (snapshot_taken && number == SIGSEGV && (info->si_code == SEGV_ACCERR || info->si_code == SEGV_PKUERR)) {
    number = resolve_fault(addr, attempted(registers[REG_ERR]));
    if (!number || counters_fault(addr)) return;
  }
  if (!recover_from_fault(context)) deliver(number, registers[REG_RIP], registers[REG_RSP]);
}

static void on_tick(int number, siginfo_t *info, ucontext_t *context) {
  (void)number;
  (void)info;
  count_tick(context->uc_mcontext.gregs[REG_RIP]);
}

void start_snapshot_process(void) {
  static const u8 faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
  prepare_snapshot();
  start_kernel();
  for (u64 i = 0; i < LENGTH(faults); i++) handle_signal(faults[i], on_fault);
  handle_signal(SIGSYS, on_syscall);
  handle_signal(TICK, on_tick);
  u64 size = __etext - __executable_start;
  if (failed(sys(prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, __executable_start, size, NULL)))
    step_aside(REASON_KERNEL, 0);
}
