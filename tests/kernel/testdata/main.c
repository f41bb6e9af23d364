// Runs the steps in the channel.
//
//   interpreter snapshot [INPUT]       rewritten, under an executor
//   interpreter kernel [STDIN_FILE]    as it was built, in a new process for each program
#include "interpreter.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

uint64_t symbols[SYMBOLS];

static int64_t variables[VARIABLES];
static volatile uint64_t handled;

// The instruction is in the C library, which is rewritten in the static build and not in the dynamic one.
int64_t system_call(uint64_t number, const uint64_t *args) {
  int64_t result = syscall(number, args[0], args[1], args[2], args[3], args[4], args[5]);
  return result == -1 ? -errno : result;
}

// To return from a fault would only repeat it.
static void handler(int number, siginfo_t *info, void *context) {
  (void)context;
  if ((number == SIGSEGV || number == SIGBUS) && info->si_code > 0) _exit(number);
  handled = handled << 8 | number;
}

void restorer(void);
__asm__(".text\n"
        "restorer: mov $15, %eax\n" // rt_sigreturn
        "syscall\n"
        "ud2");

static void find_symbols(void) {
  static uint8_t signal_stack[16 * PAGE];
  struct rlimit files;
  getrlimit(RLIMIT_NOFILE, &files);
  symbols[FILE_LIMIT] = files.rlim_cur;
  symbols[PROCESS_ID] = getpid();
  symbols[HANDLER] = (uint64_t)handler;
  symbols[RESTORER] = (uint64_t)restorer;
  symbols[SIGNAL_STACK] = (uint64_t)signal_stack;
}

// The step is a copy in the program's own memory, so that no call is given a pointer into the channel.
static struct step step;
static uint64_t words[MAX_WORDS] __attribute__((aligned(sizeof(uint64_t) * MAX_WORDS)));

static uint64_t value_of(const struct operand *o) {
  switch (o->kind) {
  case VARIABLE: return variables[o->index] + o->value;
  case ADDRESS: return address_of(o);
  case TEXT: return (uint64_t)step.text + o->value;
  case WORDS: return (uint64_t)words + o->value;
  case SYMBOL: return symbols[o->index] + o->value;
  }
  return o->value;
}

// Returns false if an operand points to memory that may or may not be mapped.
static bool evaluate(const struct operand *operands, uint64_t *values, int count) {
  for (int i = 0; i < count; i++) {
    if (operands[i].kind == ADDRESS && !is_known(&operands[i])) return false;
    values[i] = value_of(&operands[i]);
  }
  return true;
}

static void call(struct record *r, const uint64_t *args) {
  int64_t result = step.action == CALL ? system_call(step.number, args) : call_in_thread(step.number, args);
  r->result = follow_layout(&step, args, result);
  if (step.variable >= 0) variables[step.variable] = result;
  if (!failed(result)) note_output(r, &step, args);
}

static void perform(struct record *r, const uint64_t *args) {
  enum { RET = 0xc3 };
  volatile uint8_t *memory = (uint8_t *)args[0];
  switch (step.action) {
  case CALL:
  case CALL_IN_THREAD: call(r, args); break;
  case WAITER: r->result = add_waiter(args); break;
  case LOAD: note_bytes(r, memory, args[1]); break;
  case RAISE: r->result = raise(args[0]); break;
  case STORE:
    for (uint64_t i = 0; i < args[1]; i++) memory[i] = args[2] + i;
    break;
  case JUMP:
    r->result = *memory == RET;
    if (r->result) ((void (*)(void))args[0])();
    break;
  }
}

// Returns whether the program goes on.
static bool run_step(struct record *shared) {
  uint64_t args[MAX_ARGS];
  if (!evaluate(step.args, args, MAX_ARGS) || !evaluate(step.words, words, MAX_WORDS) || depends_on_layout(&step, args)) {
    shared->progress = SKIPPED;
    return true;
  }
  struct record r = {.progress = DONE};
  shared->progress = BEGUN;
  handled = 0;
  perform(&r, args);
  r.signals = handled;
  *shared = r;
  return !left_unspecified(&r, &step, args);
}

// Of all that a run writes, only the fuzzer's own memory outlasts it. The test uses the far end of the input area.
static struct channel *borrowed_channel(void) {
  return (struct channel *)(SHARED_ADDR + *(uint64_t *)(SHARED_ADDR + INPUTS_FIELD) + CHANNEL_OFFSET);
}

int main(int argc, char **argv) {
  if (argc < 2) return 2;
  volatile struct channel *channel = strcmp(argv[1], "kernel") ? borrowed_channel() : serve(argv[2]);
  find_symbols();
  find_areas();
  memset(variables, -1, sizeof variables);
  // The count is read anew each time, as it changes after the snapshot is taken.
  for (uint64_t i = 0; i < channel->count; i++) {
    step = channel->steps[i];
    if (!run_step((struct record *)&channel->records[i])) break;
  }
  _exit(0);
}
