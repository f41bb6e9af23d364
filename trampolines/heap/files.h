// What the allocator knows of the loaded files and their unwind tables.
#pragma once
#include "heap.h"

struct loaded_file {
  const char *name; // empty for the program
  uintptr_t bias;
  const uint8_t *unwind_index; // .eh_frame_hdr, or null
};

// files.c
bool find_file(const void *pc, struct loaded_file *file);
bool is_readable(const void *p);

// How a frame's caller is found. Its stack pointer is called the CFA, and the return address lies just below that.
enum rule_kind {
  NO_RULE,
  FROM_SP,    // the CFA is rsp + offset
  FROM_BP,    // rbp + offset
  THROUGH_BP, // the word at rbp - offset, in a frame that was realigned; rbp points to the caller's rbp
};

struct rule {
  enum rule_kind kind;
  uint32_t offset;
  uint32_t saved_bp; // how far below the CFA the caller's rbp is, or 0 if it is still in the register
};

// rules.c
struct rule rule_at(const uint8_t *pc);

// stacks.c
bool is_kept_stack(const struct stack *s);
