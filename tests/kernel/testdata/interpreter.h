// The interpreter runs a list of steps, and notes what came of each. channel.go has the same layout for the test.
#pragma once
#define _GNU_SOURCE
#include <stdbool.h>
#include <stdint.h>

enum { PAGE = 4096, MAX_STEPS = 128, MAX_ARGS = 6, MAX_WORDS = 8, MAX_TEXT = 512, DETAILS = 6, VARIABLES = 6 };

enum action { CALL, LOAD, STORE, JUMP, RAISE, CALL_IN_THREAD, WAITER };
enum operand_kind { NUMBER, VARIABLE, ADDRESS, TEXT, WORDS, SYMBOL };
enum symbol { FILE_LIMIT, PROCESS_ID, HANDLER, RESTORER, SIGNAL_STACK, SYMBOLS };
enum output { NO_OUTPUT, BYTES, VECTORS, STRUCTURE, STAT, STATX, ENTRIES, TIMER, SIGNAL, CHANGING };
enum progress { NOT_REACHED, BEGUN, DONE, SKIPPED };

// The kernel chooses where the first areas lie. The others are there from the start.
enum { PLACED_AREAS = 4, VOID = PLACED_AREAS, BREAK, DATA, BSS, CONSTANTS, STACK, BUFFER, AREAS };

struct operand {
  uint32_t kind;
  uint32_t index; // of the variable, area or symbol that value is added to
  int64_t value;
  int64_t extent; // how many bytes the step may touch there
};

struct step {
  uint32_t action, number;
  uint32_t output, output_arg; // what the call writes, and where
  int32_t variable, area;      // which take the result, or -1
  struct operand args[MAX_ARGS], words[MAX_WORDS];
  char text[MAX_TEXT];
};

struct record {
  uint64_t progress;
  int64_t result;
  uint64_t signals; // those that were handled during the step, a byte each
  uint64_t details[DETAILS];
};

// The channel is shared with the test, and no snapshot restores it.
struct channel {
  uint64_t count;
  struct record records[MAX_STEPS];
  struct step steps[MAX_STEPS];
};
_Static_assert(sizeof(struct channel) == CHANNEL_SIZE, "the test has another layout");

static inline bool failed(int64_t result) { return result < 0 && result > -PAGE; }

// main.c
extern uint64_t symbols[SYMBOLS];
int64_t system_call(uint64_t number, const uint64_t *args);

// threads.c
int64_t call_in_thread(uint64_t number, const uint64_t *args);
int64_t add_waiter(const uint64_t *args);

// areas.c
void find_areas(void);
uint64_t address_of(const struct operand *o);
bool is_known(const struct operand *o);
bool depends_on_layout(const struct step *s, const uint64_t *args);
int64_t follow_layout(const struct step *s, const uint64_t *args, int64_t result);

// outputs.c
void note_bytes(struct record *r, const volatile uint8_t *bytes, uint64_t size);
void note_output(struct record *r, const struct step *s, const uint64_t *args);
bool left_unspecified(const struct record *r, const struct step *s, const uint64_t *args);

// server.c
struct channel *serve(const char *input);
