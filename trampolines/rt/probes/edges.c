// Logs indirect edges. A call needs no probe of its own: the callee is entered
// through its original address, and its return address then names the site.
#include "probes.h"
#include "threads.h"

// Returns where a key is in the set of logged edges, or else where it is to go.
// In a crowded set it takes another's place: an edge may be logged twice, but must never be lost.
static u64 *place_in_set(u64 key) {
  enum { MAX_TRIES = 64 };
  u64 *set = SHARED(setup.edge_set), first = key >> 8;
  for (u64 i = first; i < first + MAX_TRIES; i++) {
    u64 *entry = &set[i & setup.edge_set_mask];
    if (*entry == key || !*entry) return entry;
  }
  return &set[first & setup.edge_set_mask];
}

// Returns false if the list is full, so that a later run has to log the edge.
static bool log_edge(u64 kind, u64 from, u64 to) {
  u64 key = mix(mix(from + kind) ^ to) | 1, *entry = place_in_set(key);
  if (*entry == key) return true;
  u32 index = __atomic_fetch_add(&control->edge_count, 1, __ATOMIC_RELAXED);
  if (index >= MAX_EDGES) return false;
  control->edges[index] = (struct edge){kind, from, to};
  *entry = key;
  run->facts |= FACT_LOGGED;
  return true;
}

static bool is_signal_return(u64 addr) {
  static const u8 long_form[] = {0x48, 0xc7, 0xc0, SYS_rt_sigreturn, 0, 0, 0, 0x0f, 0x05}; // mov $15, %rax; syscall
  static const u8 short_form[] = {0xb8, SYS_rt_sigreturn, 0, 0, 0, 0x0f, 0x05};
  if (!readable(addr, sizeof long_form)) return false;
  return same((void *)addr, long_form, sizeof long_form) || same((void *)addr, short_form, sizeof short_form);
}

static bool is_direct_call(u64 return_addr) { return readable(return_addr, sizeof(u64)) && *(const u64 *)return_addr == CALL_MARK; }

static void log_signal(u64 callee, int number, const u64 *sp) {
  log_edge(EDGE_UNORDERED, 0, callee);
  if (number != SIGSEGV && number != SIGBUS && number != SIGFPE && number != SIGILL && number != SIGABRT) return;
  const greg_t *registers = ((const ucontext_t *)(sp + 1))->uc_mcontext.gregs;
  run->handled = number;
  note_crash_places(registers[REG_RIP], registers[REG_RSP]);
}

// Tells the module's stub that this entry needs no logging, for as long as a word on the stack keeps its value.
// For a callback that is the return address of the call under which it runs. The stub's enter_hook has the same hash.
static void remember(const struct module *m, u32 function, const u64 *sp, const u64 *word) {
  u64 key = (((u64)function << 32) + *sp) * GOLDEN_RATIO;
  volatile struct recent *r = &m->recents[key >> (64 - RECENT_BITS)];
  r->word = (u64)word; // another thread may be reading, so the key comes last
  r->value = *word;
  r->key = key;
}

// Returns the top of the stack of a thread other than the first, or NULL if sp is on some other stack, such as a coroutine's.
// C libraries put a thread's control block just above its stack, and a guard page below.
static const u64 *top_of_thread(const u64 *sp) {
  enum { LARGEST_STACK = 1 << 30 };
  u64 block = threads->block();
  u64 size = block - (u64)sp;
  return size < LARGEST_STACK && !threads->is_first() && readable((u64)sp, size) ? (const u64 *)block : NULL;
}

// Returns the return address, on the stack, of the innermost active call that may have left rewritten code.
static const u64 *find_departure(const u64 *sp, const u64 *top) {
  for (const u64 *word = sp; word < top; word++)
    if (module_of_copy(*word) && is_opaque_return(*word)) return word;
  return NULL;
}

void log_entry(const struct module *m, u32 function, const u64 *sp, const struct probe *p) {
  u64 callee = place_in(m, function);
  const struct module *caller = module_of_copy(*sp);
  if (!caller && is_direct_call(*sp)) return remember(m, function, sp, sp); // the graph has it
  if (!caller && is_signal_return(*sp)) return log_signal(callee, p->rdi, sp);
  bool on_main_stack = stack_top - (u64)sp < stack_size;
  const u64 *top = on_main_stack ? (const u64 *)stack_top : top_of_thread(sp);
  bool is_routine = top && !on_main_stack && note_routine(m, function);
  if (caller) {
    u64 site = place_in(caller, *sp - caller->bias);
    if (is_routine) log_edge(EDGE_FIRST_CALL, site, callee);
    if (is_routine || !log_edge(EDGE_CALL, site, callee)) return; // and the stub is to ask again
    ((u32 *)(m->bias + m->header->caches))[function] = *sp;
    remember(m, function, sp, (const u64 *)stack_top);
    if (top) return;
  }
  const u64 *departure = find_departure(sp, top);
  if (departure) {
    bool logged = log_edge(EDGE_CALLBACK, place_of(*departure), callee);
    if (logged && on_main_stack) remember(m, function, sp, departure); // another stack may be gone when the stub reads the word
    return;
  }
  log_edge(EDGE_UNORDERED, 0, callee);
}

// Logs the function that a call is about to start as a thread, or to install as a handler. See LOADS_SHIFT for the way to it.
void log_start(const struct module *m, u32 kind, u32 block, u64 argument, u32 way) {
  u64 value = argument;
  for (u32 loads = way >> LOADS_SHIFT; loads > 0; loads--) {
    u64 addr = value + (loads == 1 ? way % (1 << LOADS_SHIFT) : 0);
    if (!readable(addr, sizeof value)) return;
    value = *(const u64 *)addr;
  }
  u64 function = place_of(value);
  if (module_part(function)) log_edge(kind, place_in(m, block), function);
}

void log_jump(const struct module *m, u32 block, u64 destination) {
  u64 to = place_of(destination);
  if (module_part(to) && !module_of_copy(destination)) log_edge(EDGE_JUMP, place_in(m, block), to);
}
