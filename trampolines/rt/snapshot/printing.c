// Standard error has no buffer, so a program that prints by the character makes a system call for each.
// While that stream leads to the sink, such a call leaves nothing behind but the character in the stream's one byte.
// So calls of glibc's putc and its relatives come here, and go on to glibc only if anything else could happen.
#include "../kernel/file.h"
#include "glibc.h"

#include <stdio.h>

enum { UNBUFFERED = 0x2, NO_WRITES = 0x8, PUTTING = 0x800 }; // of a stream's flags

// glibc keeps these out of its headers, but programs that were built long ago rely on them.
struct whole_stream {
  FILE file;
  const void *operations;
};
struct stream_lock {
  int taken, depth;
  const void *owner;
};

static struct whole_stream *errors;
static const void *file_operations;
static const char *single_threaded;

// With more threads, a write may also wait for a lock, or act on a request to cancel.
static bool is_only_user(const FILE *f) { return *single_threaded && !((const struct stream_lock *)f->_lock)->owner; }

// glibc leaves an unbuffered stream of bytes so after each write, unless it keeps track of the offset or the column.
static bool is_at_rest(const FILE *f) {
  return (f->_flags & (UNBUFFERED | NO_WRITES | PUTTING)) == (UNBUFFERED | PUTTING) && f->_mode < 0 && f->_offset < 0 &&
         !f->_cur_column && f->_IO_write_ptr == f->_shortbuf && f->_IO_write_end == f->_shortbuf;
}

static inline __attribute__((always_inline)) bool discard(FILE *f, int character) {
  if (f != &errors->file || errors->operations != file_operations || !is_at_rest(f) || !is_only_user(f)) return false;
  const struct file *open = file_of(f->_fileno);
  if (!open || open->ops != &sink_ops || !is_writable(open)) return false;
  f->_shortbuf[0] = character;
  return true;
}

typedef int put_fn(int character, FILE *);
static put_fn *real_fputc, *real_putc, *real_fputc_unlocked;
static int (*real_overflow)(FILE *, int character);

static int short_fputc(int c, FILE *f) { return discard(f, c) ? (u8)c : real_fputc(c, f); }
static int short_putc(int c, FILE *f) { return discard(f, c) ? (u8)c : real_putc(c, f); }
static int short_fputc_unlocked(int c, FILE *f) { return discard(f, c) ? (u8)c : real_fputc_unlocked(c, f); }

// putc_unlocked, when it is inlined, calls this.
static int short_overflow(FILE *f, int c) { return c != EOF && discard(f, c) ? (u8)c : real_overflow(f, c); }

static void *shorter_than(const void *function) {
  if (function == real_fputc) return short_fputc;
  if (function == real_putc) return short_putc;
  if (function == real_fputc_unlocked) return short_fputc_unlocked;
  return function == real_overflow ? short_overflow : NULL;
}

// A slot that holds another library's putc, or that is not bound yet, stays as it is.
static void redirect(u64 *slot) {
  const struct area *a = area_at(&layout.areas, (u64)slot);
  void *shorter = a && a->prot & PROT_READ && *slot ? shorter_than((void *)*slot) : NULL;
  if (shorter) overwrite(slot, &shorter, sizeof shorter, a->prot);
}

// This comes once the layout is read, and before pages are tracked.
void shorten_printing(void) {
  const struct link_map *first = loaded_objects(own_program()->header), *glibc = find_glibc(first);
  if (!glibc) return;
  errors = symbol_of(glibc, "_IO_2_1_stderr_");
  file_operations = symbol_of(glibc, "_IO_file_jumps");
  single_threaded = symbol_of(glibc, "__libc_single_threaded");
  real_fputc = symbol_of(glibc, "fputc");
  real_putc = symbol_of(glibc, "putc");
  real_fputc_unlocked = symbol_of(glibc, "fputc_unlocked");
  real_overflow = symbol_of(glibc, "__overflow");
  if (!errors || !file_operations || !single_threaded) return;
  for (const struct link_map *object = first; object; object = object->l_next) each_call_slot(object, redirect);
}
