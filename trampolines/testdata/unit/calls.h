// Starts the kernel, with no snapshot under it, and makes calls of it.
#pragma once
#include "unit.h"

#include "../../rt/kernel/kernel.h"

#define CALL_WITH(name, a, b, c, d, e, f, ...) \
  (&(struct call){.number = name, .arg = {(u64)(a), (u64)(b), (u64)(c), (u64)(d), (u64)(e), (u64)(f)}})
#define CALL(name, ...) CALL_WITH(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define call(...) emulate(CALL(__VA_ARGS__))

static void on_fault(int number, siginfo_t *info, ucontext_t *context) {
  if (!recover_from_fault(context)) abort();
}

static void start(void) {
  EXPECT(write_input(), 0);
  start_kernel();
  handle_signal(SIGSEGV, on_fault);
}

static void save(const char *text) {
  adopt_process();
  EXPECT(save_kernel(), true);
  set_input(text);
}

static void adopt(const char *text) {
  start();
  save(text);
}
