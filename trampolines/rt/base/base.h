// The lowest layer, which the stub shares. It knows nothing of campaigns.
#pragma once
#include "sys.h"

// bytes.c
void *copy(void *to, const void *from, u64 size);
void move(void *to, const void *from, u64 size); // of whole words, which may overlap
void zero(void *to, u64 size);
bool same(const void *a, const void *b, u64 size);
u64 text_length(const char *text);
bool same_text(const char *a, const char *b);
const char *base_name(const char *path);
const char *after_prefix(const char *text, const char *prefix); // NULL if text does not start with it
const char *read_decimal(const char *text, u64 *value);         // returns what follows the digits
void write_decimal(char *text, u64 value);

// process.c
bool page_is_readable(u64 page);
i64 fork_process(void);
_Noreturn void give_up(const char *message);

static inline char **environment_of(u64 *sp) { return (char **)sp + 1 + sp[0] + 1; } // past argc, argv and its NULL

// loaded.c
static inline u64 bias_of(const struct header *h) { return (u64)h - h->addr; }
void each_loaded_module(const struct header *program, void (*visit)(const struct header *, void *), void *context);

// What a probe has on the stack when it calls the stub. Only hook3 has a and b.
struct probe {
  u64 rdi, rsi, rdx, rcx, r8, r9, r10, r11, flags, rax, resume;
  u64 tag, a, b;
};

// The functions that the Door names. start_fn returns the address at which the program starts.
typedef void hook_fn(struct probe *, const struct header *);
typedef hook_fn *attach_fn(const struct header *);
typedef u64 start_fn(const struct header *program, u64 *sp, u32 moment);

// folder.c
struct folder_entry {
  u64 inode, offset;
  u16 size;
  u8 type;
  char name[];
};
// Returns the length of the text, which ends with a zero. After an error, which it returns, the text is empty.
i64 read_short_file(i64 folder, const char *name, char *text, u64 room);
void each_entry(i64 folder, void (*visit)(i64 folder, const char *name, void *), void *context);
// kept is the path from the folder of a file that is to stay. It returns false if something else is left,
// which lies too deep, or in a folder whose mode keeps us out.
bool empty_folder(const char *folder, const char *kept);
