// The allocator's own ways to fill and copy, which are not checked and need no C library.
#include "heap.h"

void set_bytes(void *to, int byte, size_t size) {
  enum { WORD = sizeof(uint64_t), WORTH_A_STRING_INSTRUCTION = 256 };
  uint8_t *at = to;
  if (size > WORTH_A_STRING_INSTRUCTION) {
    __asm__ volatile("rep stosb" : "+D"(at), "+c"(size) : "a"(byte) : "memory");
    return;
  }
  if (size < WORD) {
    while (size--) *at++ = byte;
    return;
  }
  uint64_t word = 0x0101010101010101UL * (uint8_t)byte;
  for (size_t i = 0; i + WORD < size; i += WORD) *(unaligned_word *)(at + i) = word;
  *(unaligned_word *)(at + size - WORD) = word;
}

void copy_bytes(void *to, const void *from, size_t size) {
  __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}
