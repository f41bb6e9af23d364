// Copies from and to the program, whose pointers may be anything.
#include "arena.h"

// Returns how many bytes were left when it faulted. Its one instruction that can fault is known by its label.
u64 try_copy(void *to, const void *from, u64 unused, u64 size);
extern const u8 copy_instruction[], after_copy_instruction[];
__asm__(".pushsection .text\n"
        "try_copy:\n"
        "copy_instruction: rep movsb\n"
        "after_copy_instruction: mov %rcx, %rax\n"
        "ret\n"
        ".popsection");

// Whoever handles faults calls this for one that it cannot resolve.
bool recover_from_fault(ucontext_t *context) {
  enum { PAGE_FAULT = 14 };
  greg_t *pc = &context->uc_mcontext.gregs[REG_RIP];
  bool is_page_fault = context->uc_mcontext.gregs[REG_TRAPNO] == PAGE_FAULT;
  if (is_page_fault && resolve_arena_fault(context->uc_mcontext.gregs[REG_CR2])) return true;
  if (*pc != (greg_t)copy_instruction) return false;
  *pc = (greg_t)after_copy_instruction;
  return true;
}

bool is_user_range(u64 addr, u64 size) { return addr <= USER_END && size <= USER_END - addr; }

static bool may_copy(u64 addr, u64 size) { return is_user_range(addr, size) && !is_runtime_memory(addr); }

u64 copy_some_out(u64 to, const void *from, u64 size) {
  return may_copy(to, size) ? size - try_copy((void *)to, from, 0, size) : 0;
}

i64 copy_out(u64 to, const void *from, u64 size) { return copy_some_out(to, from, size) == size ? 0 : -EFAULT; }

u64 copy_some_in(void *to, u64 from, u64 size) {
  return may_copy(from, size) ? size - try_copy(to, (const void *)from, 0, size) : 0;
}

i64 copy_in(void *to, u64 from, u64 size) { return copy_some_in(to, from, size) == size ? 0 : -EFAULT; }

// It goes by pieces that end with their page, since the text may end just before one that cannot be read.
i64 copy_text_in(char *to, u64 from, u64 room) {
  enum { PIECE = 128 };
  for (u64 done = 0; done < room;) {
    u64 size = MIN(PIECE - (from + done) % PIECE, room - done);
    if (copy_in(to + done, from + done, size)) return -EFAULT;
    for (u64 end = done + size; done < end; done++)
      if (!to[done]) return 0;
  }
  return -ENAMETOOLONG;
}
