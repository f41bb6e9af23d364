// The layer that both executors stand on: shared memory, the modules, and the life of a run.
#pragma once
#include "../base/base.h"

#define control ((struct control *)SHARED_ADDR)
#define SHARED(offset) ((void *)(SHARED_ADDR + (offset)))

// self.c
extern struct setup setup;
extern u64 stack_top, stack_size; // of the program's first thread
bool in_runtime(u64 pc);
static inline bool is_runtime_memory(u64 addr) { return within(addr, SHARED_ADDR, SHADOW_ADDR - PAGE_SIZE); }
void *reserve(u64 size); // NULL if there is no room
typedef void handler_fn(int number, siginfo_t *, ucontext_t *);
void handle_signal(int number, handler_fn *);
void handle_signal_without(int number, handler_fn *handler, signal_set blocked); // while the handler runs
void use_signal_stack(void);
u64 auxiliary_value(u64 type);

// The bounds of the runtime's code, from the linker.
extern const u8 __executable_start[], __etext[];

// readable.c
bool readable(u64 addr, u64 size);
void forget_readable(void);

// modules.c
struct module {
  const struct header *header; // null until it is loaded
  u64 bias, start, copy, end;
  struct state *state;
  struct recent *recents;
  bool is_late; // it was loaded after the fork server had started
};
extern struct module modules[MAX_MODULES];
const struct module *module_of_copy(u64 addr);
u64 place_of(u64 addr);
u64 place_in(const struct module *m, u64 value);
static inline u64 module_part(u64 place) { return place >> PLACE_SHIFT; } // 0 outside the modules
static inline u64 address_part(u64 place) { return place & ((1UL << PLACE_SHIFT) - 1); }
struct state *state_of(u32 module);
void set_armed(u64 sets);

// patches.c
void patch_module(const struct module *m);          // it has just been loaded
void patch_fleeting_module(const struct module *m); // one that is unmapped after this run
void forget_patches(const struct module *m);        // it has been unloaded
void apply_patches(void);

// coverage.c
extern bool has_avx2, has_avx512;
void detect_processor(void);
void place_counters(u8 *counters, u64 size, u64 first);
void watch_counters(void);
bool counters_fault(u64 addr);
void collect_coverage(struct run *r);
// What a prefix has counted is taken out of the counters, and put back as each run begins.
void forget_counts(void);
bool keep_counts(void);
void restore_counts(void);

// clock.c
void fix_clock(void);
void reset_clock(const struct run *r);

// random.c
void fix_random_bytes(void);

// parts.c
extern struct input {
  const u8 *bytes;
  u32 size;
} input, whole_input, input_parts[MAX_INPUT_PARTS]; // the first is what the input file holds
void divide_input(struct input whole);
bool take_part(u32 *offset, struct input *part); // of the whole input, as a sequence; false at its end
static inline const struct input *file_part(u32 index) { return &input_parts[setup.channel.word_count + index]; }

// words.c
void place_words(void);
void protect_words(int prot);
bool is_word(u64 addr);
void fill_words(void);

// run.c
extern struct run *run;
extern u32 batch_number;
extern volatile bool awaiting_command;
extern void (*after_run)(void); // if it is set, it is called in place of ending the process, and does not return
void reply(void);
void await_command(int process);
void begin_run(void);
void discount(u64 spent); // cycles that were not the program's
bool finish_run(void);
void forget_run(void);
void mark_target(u32 target);
_Noreturn void end_run(u32 status, u32 code);
_Noreturn void step_aside(u32 reason, u32 detail);

// places.c
bool is_opaque_return(u64 addr);
void note_crash_places(u64 pc, u64 sp);

// scratch.c
bool empty_scratch(void); // false if something is left
i64 write_input(void); // 0, or minus an error
