// Says where a run crashed.
#include "run.h"

// A call that may leave rewritten code is followed by "movb $0xff, -1(%rsp)", which spoils its return
// address once it is over. So a word on the stack that points at that instruction is a call still active.
// Files of version 1 have "movl $0, -4(%rsp)".
bool is_opaque_return(u64 addr) {
  static const u8 mark[] = {0xc6, 0x44, 0x24, 0xff, 0xff};
  u64 code = *(const u64 *)addr;
  return same(&code, mark, sizeof mark) || code == 0xfc2444c7;
}

static bool follows_call(u64 addr) {
  const u8 *code = (const u8 *)addr;
  bool direct = code[-5] == 0xe8;
  bool through_slot = code[-6] == 0xff && code[-5] == 0x15;
  return direct || through_slot || is_opaque_return(addr);
}

// The calls are found by scanning, so they only tell crashes apart cheaply. Triage unwinds properly.
void note_crash_places(u64 pc, u64 sp) {
  enum { SCANNED = 16 << 10 };
  u32 count = 0;
  run->places[count++] = place_of(pc);
  forget_readable();
  for (u64 at = sp & -sizeof(u64); at < sp + SCANNED && count < LENGTH(run->places);) {
    if (!readable(at, sizeof(u64))) {
      at = page_down(at) + PAGE_SIZE; // an overflowed stack starts further up
      continue;
    }
    u64 word = *(const u64 *)at;
    if (module_of_copy(word) && follows_call(word)) run->places[count++] = place_of(word);
    at += sizeof word;
  }
}
