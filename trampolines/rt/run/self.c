// What the runtime knows of itself and of the process, and what it keeps there.
#include "run.h"

#include <elf.h>

struct setup setup;
u64 stack_top, stack_size;

bool in_runtime(u64 pc) { return within(pc, (u64)__executable_start, (u64)__etext); }

// Shared memory does not count against the program's limit.
void *reserve(u64 size) {
  static u64 used;
  int flags = MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
  i64 addr = sys(mmap, PRIVATE_ADDR + used, page_up(size), PROT_RW, flags, -1);
  if (failed(addr)) return NULL;
  used += page_up(size);
  return (void *)addr;
}

// Debuggers and unwinders know a signal's frame by just these bytes.
__attribute__((naked)) static void return_from_signal(void) { __asm__("mov $15, %rax; syscall"); }

void handle_signal_without(int number, handler_fn *handler, signal_set blocked) {
  enum { RESTORER = 0x04000000 };
  struct action action = {
      .handler = (u64)handler,
      .flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART | RESTORER,
      .restorer = (u64)return_from_signal,
      .mask = blocked,
  };
  sys(rt_sigaction, number, &action, NULL, sizeof(signal_set));
}

// Handlers may end a run and never return, so they must leave the signal mask alone.
void handle_signal(int number, handler_fn *handler) { handle_signal_without(number, handler, 0); }

void use_signal_stack(void) {
  static u8 stack[64 << 10] __attribute__((aligned(64)));
  stack_t described = {.ss_sp = stack, .ss_size = sizeof stack};
  sys(sigaltstack, &described, NULL);
}

// Returns what the kernel told the program under an AT_ type, or 0.
u64 auxiliary_value(u64 type) {
  char **word = environment_of((u64 *)stack_top);
  while (*word) word++;
  while (!*word) word++; // unsetenv leaves more than one NULL
  for (const Elf64_auxv_t *entry = (void *)word; entry->a_type != AT_NULL; entry++)
    if (entry->a_type == type) return entry->a_un.a_val;
  return 0;
}
