// Makes the calls, and ends the process.
#include "call.h"

typedef int main_fn(int, char **, char **);

bool is_due;

static char *plan;
static main_fn *real_main;

// The mark after the call tells the runtime that the graph knows of it. The last six arguments go on the stack.
u64 invoke(void *function, const u64 arguments[MAX_ARGUMENTS]);
#define TEXT_OF(macro) SPELLED(macro)
#define SPELLED(text) #text
__asm__(".pushsection .text\n"
        "invoke: .cfi_startproc\n"
        "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
        "mov %rdi, %r11; mov %rsi, %r10\n"
        ".irp at, 88, 80, 72, 64, 56, 48; push \\at(%r10); .endr\n"
        "mov (%r10), %rdi; mov 8(%r10), %rsi; mov 16(%r10), %rdx; mov 24(%r10), %rcx; mov 32(%r10), %r8; mov 40(%r10), %r9\n"
        "xor %eax, %eax\n"
        "call *%r11\n"
        ".quad " TEXT_OF(CALL_MARK) "\n"
        "leave; .cfi_def_cfa %rsp, 8\n"
        "ret; .cfi_endproc\n"
        ".popsection");

static u64 make_call(const struct step *s, const u64 *results) {
  u64 values[MAX_ARGUMENTS] = {0};
  for (u32 i = 0; i < s->count; i++) {
    const struct argument *a = &s->arguments[i];
    if (a->kind == VALUE || a->kind == OUT) values[i] = a->value;
    else values[i] = a->kind == RESULT ? results[a->value] : input_as(a->kind);
  }
  return s->is_guarded && !values[0] ? 0 : invoke(s->function, values);
}

// No exit handler runs: the program has not come to its own end.
_Noreturn void make_calls(void) {
  struct step steps[MAX_CALLS] = {0};
  u64 results[MAX_CALLS] = {0};
  is_due = false;
  prepare_input();
  u32 count = read_plan(plan, steps);
  bool shows_results = getenv("SIEVERW_RESULTS");
  for (u32 i = 0; i < count; i++) results[i] = make_call(&steps[i], results);
  if (shows_results) show_results(steps, results, count);
  fflush(stdout);
  exit_process(0);
}

// The variables are removed, so that a program which this one starts is left alone.
static int main_and_calls(int count, char **arguments, char **environment) {
  plan = getenv("SIEVERW_CALLS");
  input_path = getenv("SIEVERW_INPUT");
  if (!plan || !input_path) return real_main(count, arguments, environment);
  unsetenv("SIEVERW_CALLS");
  is_due = true;
  real_main(count, arguments, environment);
  make_calls();
}

EXPORTED int __libc_start_main(main_fn *main, int count, char **arguments, void *init, void *fini, void *loader_fini, void *stack) {
  __typeof__(__libc_start_main) *real = dlsym(RTLD_NEXT, "__libc_start_main");
  real_main = main;
  return real(main_and_calls, count, arguments, init, fini, loader_fini, stack);
}
