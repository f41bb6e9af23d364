// Knows the simple instructions that follow a system call, and do the same at any address.
#include "snapshot.h"

enum { REX = 0x40, REX_WIDE = 8, COMPARE_EAX = 0x3d, LOAD_NUMBER = 0xb8, RETURN = 0xc3, REGISTER_BITS = 7 };
enum { ADD = 0x01, OR = 0x09, AND = 0x21, SUBTRACT = 0x29, XOR = 0x31, COMPARE = 0x39, COMPARE_BACK = 0x3b };
enum { BYTE_WITH_BYTE = 0x80, WITH_BYTE = 0x83, TEST = 0x85, STORE = 0x89, LOAD = 0x8b, LOAD_ADDRESS = 0x8d };

// Returns the size of a ModRM byte with what follows it, or 0 if it is relative to the instruction.
static u64 size_of_operands(const u8 *code) {
  enum { NO_OFFSET, SHORT_OFFSET, LONG_OFFSET, REGISTER };
  enum { HAS_INDEX = 4, NO_BASE = 5 };
  u8 mode = code[0] >> 6, base = code[0] & REGISTER_BITS;
  if (mode == REGISTER) return 1;
  u64 size = base == HAS_INDEX ? 2 : 1;
  if (mode == SHORT_OFFSET) return size + sizeof(u8);
  if (mode == LONG_OFFSET) return size + sizeof(u32);
  if (base == NO_BASE) return 0;
  return base == HAS_INDEX && (code[1] & REGISTER_BITS) == NO_BASE ? size + sizeof(u32) : size;
}

// The same from the opcode on, or 0 if it is not known.
static u64 size_from_opcode(const u8 *code, bool is_wide) {
  if ((code[0] & ~REGISTER_BITS) == LOAD_NUMBER) return 1 + (is_wide ? sizeof(u64) : sizeof(u32));
  u64 operands = size_of_operands(code + 1);
  switch (code[0]) {
  case COMPARE_EAX: return 1 + sizeof(u32);
  case BYTE_WITH_BYTE:
  case WITH_BYTE: return operands ? 1 + operands + sizeof(u8) : 0;
  case ADD:
  case OR:
  case AND:
  case SUBTRACT:
  case XOR:
  case COMPARE:
  case COMPARE_BACK:
  case TEST:
  case STORE:
  case LOAD:
  case LOAD_ADDRESS: return operands ? 1 + operands : 0;
  }
  return 0;
}

static bool is_padding(const u8 *code) {
  return same(code, "\x0f\x1f", 2) || same(code, "\x66\x0f\x1f", 3) || same(code, "\x66\x2e", 2) || same(code, "\x66\x66", 2);
}

u64 movable_size(const u8 *code) {
  if (code[0] == RETURN) return is_padding(code + 1) ? MIN_MOVED : 0;
  bool has_rex = (code[0] & 0xf0) == REX;
  u64 size = size_from_opcode(code + has_rex, has_rex && code[0] & REX_WIDE);
  return size && size + has_rex >= MIN_MOVED ? size + has_rex : 0;
}
