// The caller: a library that is loaded before all others, and makes the calls of --call once the program has started.
// It serves the rewritten program and the original alike. It names no C library, so that it loads beside any.
#pragma once
#include "../rt/base/sys.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

enum { MAX_CALLS = 32, MAX_ARGUMENTS = 12 }; // as in internal/run/channel

struct argument {
  enum { VALUE, OUT, RESULT, DATA, SIZE, TEXT } kind;
  u64 value; // for a RESULT, the index of its call
};

struct step {
  void *function;
  bool is_guarded; // it is left out if its first argument is 0
  bool is_named;   // it has a result
  u32 count;
  struct argument arguments[MAX_ARGUMENTS];
};

// buffers.c
extern const char *input_path;
_Noreturn void fail(const char *what, const char *subject);
u8 *new_room(u64 size); // zeroed, and ending at a page that faults
void prepare_input(void);
u64 input_as(u32 kind); // DATA, SIZE or TEXT

// plan.c
u32 read_plan(char *plan, struct step *steps); // it keeps the text

// results.c
void show_results(const struct step *steps, const u64 *results, u32 count);

// calls.c
extern bool is_due; // the program's main has begun, and the calls have not
_Noreturn void make_calls(void);
