// Says what went wrong, on standard error. internal/run/trace reads these lines.
#include "files.h"
#include "wrap.h"

#include <limits.h>
#include <sys/syscall.h>

long syscall(long number, ...);

// The heap may be broken by now, so this does not allocate.
__attribute__((format(printf, 1, 2))) static void say(const char *format, ...) {
  enum { STANDARD_ERROR = 2 };
  char line[PATH_MAX];
  va_list args;
  va_start(args, format);
  int length = REAL(vsnprintf)(line, sizeof line, format, args);
  va_end(args);
  syscall(SYS_write, STANDARD_ERROR, line, MIN((size_t)length, sizeof line - 1));
}

static bool follows_call(const uint8_t *pc) {
  enum { CALL = 0xe8, CALL_SIZE = 5 };
  return is_readable(pc - CALL_SIZE) && pc[-CALL_SIZE] == CALL;
}

static void print_frame(const char *verb, const void *pc) {
  struct loaded_file file;
  if (find_file(pc, &file)) say("  %s at %s+0x%lx\n", verb, file.name, (uintptr_t)pc - file.bias);
}

static void print_caller(const char *verb, struct caller from) {
  print_frame(verb, from.pc);
  // An overflow may have written over the header.
  if (!is_kept_stack(from.stack)) return;
  for (int i = 1; i < from.stack->depth; i++)
    if (!from.stack->guessed || follows_call(from.stack->frames[i])) print_frame(verb, from.stack->frames[i]);
}

static const char *plural(size_t n) { return n == 1 ? "" : "s"; }

static void print_distance(size_t distance, const char *relation, const struct block *b) {
  const char *state = b->state == LIVE ? "" : "freed ";
  say("%zu byte%s %s a %sblock of %u byte%s\n", distance, plural(distance), relation, state, b->size, plural(b->size));
}

static void print_place(const uint8_t *p, const struct block *b) {
  if (!b) {
    say("%p, which is not in a heap block\n", p);
    return;
  }
  if (p < start_of(b)) print_distance(start_of(b) - p, "before", b);
  else if (p >= end_of(b)) print_distance(p - end_of(b), "after", b);
  else print_distance(p - start_of(b), "into", b);
  print_caller("allocated", b->allocated);
  if (b->state != LIVE) print_caller("freed", b->freed);
}

static const char *kind_of_error(const uint8_t *bad, const struct block *b) {
  if (b && b->state != LIVE) return "heap-use-after-free";
  return b && bad < start_of(b) ? "heap-buffer-underflow" : "heap-buffer-overflow";
}

// A probe may call with the stack out of line.
__attribute__((force_align_arg_pointer)) void report_access(const struct access *a, const uint8_t *bad) {
  const struct block *b = block_to_blame(a, bad);
  const char *verb = a->kind == ACCESS_WRITE ? "write" : "read";
  say("\nsieverw: %s: %s of %zu byte%s, ", kind_of_error(bad, b), verb, a->size, plural(a->size));
  print_place(bad, b);
}

_Noreturn void report_free(const void *p, const struct block *b) {
  say("\nsieverw: %s: free of ", b && p == start_of(b) ? "double-free" : "invalid-free");
  print_place(p, b);
  __builtin_trap();
}
