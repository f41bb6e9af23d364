// Reads, from a file's unwind tables, how to find the caller of the frame at an address.
// Only the CFA, rbp and the return address are followed, which is all that compiled code needs.
#include "files.h"

enum { RBP = 6, RSP = 7, RETURN_ADDRESS = 16, WORD = 8 }; // DWARF's numbers for registers

// The instructions of a table. The first three have an operand in their low bits.
enum {
  ADVANCE = 0x40, OFFSET = 0x80, RESTORE = 0xc0, OPERAND_BITS = 0x3f,
  NOP = 0, ADVANCE_1 = 2, ADVANCE_2, ADVANCE_4, OFFSET_EXTENDED, RESTORE_EXTENDED, UNDEFINED, SAME_VALUE, REGISTER,
  REMEMBER_STATE, RESTORE_STATE, DEF_CFA, DEF_CFA_REGISTER, DEF_CFA_OFFSET, DEF_CFA_EXPRESSION, EXPRESSION,
  OFFSET_EXTENDED_SF, DEF_CFA_SF, DEF_CFA_OFFSET_SF, ARGS_SIZE = 0x2e,
};

// Encodings of pointers, and the operations of the two expressions that gcc gives a realigned frame.
enum { FORMAT_BITS = 0x0f, UDATA4 = 3, SDATA4 = 0x0b, DATA_RELATIVE = 0x30 };
enum { OP_DEREF = 6, OP_RBP_PLUS = 0x70 + RBP };

struct reader {
  const uint8_t *at, *end;
};

static uint64_t fixed(struct reader *r, size_t size) {
  uint64_t value = 0;
  for (size_t i = 0; i < size && r->at < r->end; i++) value |= (uint64_t)*r->at++ << 8 * i;
  return value;
}

static int64_t leb128(struct reader *r, bool is_signed) {
  enum { MORE = 0x80, SIGN = 0x40, BITS = 7 };
  uint64_t value = 0, byte = MORE;
  unsigned shift = 0;
  for (; byte & MORE && shift < 64 - BITS; shift += BITS) {
    byte = fixed(r, 1);
    value |= byte % MORE << shift;
  }
  return is_signed && byte & SIGN ? value | ~0UL << shift : value;
}

static uint64_t uleb(struct reader *r) { return leb128(r, false); }
static int64_t sleb(struct reader *r) { return leb128(r, true); }

// Returns the next size bytes, and goes on after them.
static struct reader part(struct reader *r, uint64_t size) {
  const uint8_t *start = r->at;
  r->at += MIN(size, (uint64_t)(r->end - r->at));
  return (struct reader){start, r->at};
}

// A CIE or an FDE starts with its length.
static struct reader entry_at(const uint8_t *start) {
  const uint8_t *body = start + sizeof(uint32_t);
  return (struct reader){body, body + *(const uint32_t *)start};
}

static size_t pointer_size(uint8_t encoding) {
  uint8_t format = encoding & FORMAT_BITS;
  return format == UDATA4 || format == SDATA4 ? sizeof(uint32_t) : WORD;
}

// What the functions that share a CIE have in common.
struct common {
  uint64_t code_factor;
  int64_t data_factor;
  uint8_t encoding;
  bool augmented;
  struct reader instructions;
};

static struct common read_common(const uint8_t *start) {
  struct reader r = entry_at(start);
  fixed(&r, sizeof(uint32_t) + 1); // its id and version
  const uint8_t *letters = r.at;
  while (fixed(&r, 1)) {}
  struct common c = {.augmented = *letters == 'z'};
  c.code_factor = uleb(&r);
  c.data_factor = sleb(&r);
  uleb(&r); // the column of the return address
  struct reader data = part(&r, c.augmented ? uleb(&r) : 0);
  for (; *letters; letters++) {
    if (*letters == 'R') c.encoding = fixed(&data, 1);
    if (*letters == 'L') fixed(&data, 1);
    if (*letters == 'P') fixed(&data, pointer_size(fixed(&data, 1)));
  }
  c.instructions = r;
  return c;
}

// One row of a table.
struct row {
  uint64_t cfa_register;
  int64_t cfa_offset, bp_offset;
  bool through_bp; // the CFA is loaded from rbp + cfa_offset
  bool lost;       // something is kept in a way that is not followed here
};

enum { MAX_REMEMBERED = 8 };

struct machine {
  const struct common *common;
  uint64_t left; // bytes of code before the address in question
  bool there;
  struct row row, remembered[MAX_REMEMBERED];
  unsigned depth;
};

static void advance(struct machine *m, uint64_t steps) {
  uint64_t bytes = steps * m->common->code_factor;
  m->there = bytes > m->left;
  m->left -= bytes;
}

static void save(struct machine *m, uint64_t column, int64_t factored) {
  int64_t offset = factored * m->common->data_factor;
  if (column == RBP) m->row.bp_offset = offset;
  if (column == RETURN_ADDRESS && offset != -WORD) m->row.lost = true;
}

static void restore(struct machine *m, uint64_t column) {
  if (column == RBP) m->row.bp_offset = 0;
}

static void lose(struct machine *m, uint64_t column) { m->row.lost |= column == RBP || column == RETURN_ADDRESS; }

static void define_cfa(struct machine *m, uint64_t column) {
  m->row.cfa_register = column;
  m->row.through_bp = false;
}

static void define_cfa_by(struct machine *m, struct reader expression) {
  bool from_bp = fixed(&expression, 1) == OP_RBP_PLUS;
  m->row.cfa_offset = sleb(&expression);
  m->row.through_bp = true;
  m->row.lost |= !from_bp || fixed(&expression, 1) != OP_DEREF || expression.at != expression.end;
}

static void save_by(struct machine *m, uint64_t column, struct reader expression) {
  bool at_bp = fixed(&expression, 1) == OP_RBP_PLUS && sleb(&expression) == 0 && expression.at == expression.end;
  if (column != RBP || !at_bp) lose(m, column);
}

// The instructions whose first operand is a column.
static void execute_on_column(struct machine *m, uint8_t instruction, struct reader *r) {
  uint64_t column = uleb(r);
  switch (instruction) {
  case OFFSET_EXTENDED: return save(m, column, uleb(r));
  case OFFSET_EXTENDED_SF: return save(m, column, sleb(r));
  case RESTORE_EXTENDED:
  case SAME_VALUE: return restore(m, column);
  case UNDEFINED: return lose(m, column);
  case EXPRESSION: return save_by(m, column, part(r, uleb(r)));
  case DEF_CFA_REGISTER: return define_cfa(m, column);
  case DEF_CFA:
    m->row.cfa_offset = uleb(r);
    return define_cfa(m, column);
  case DEF_CFA_SF:
    m->row.cfa_offset = sleb(r) * m->common->data_factor;
    return define_cfa(m, column);
  case REGISTER:
    uleb(r);
    return lose(m, column);
  }
  m->row.lost = m->there = true;
}

static void execute(struct machine *m, struct reader *r) {
  uint8_t instruction = fixed(r, 1), operand = instruction & OPERAND_BITS;
  switch (instruction > OPERAND_BITS ? instruction - operand : instruction) {
  case NOP: break;
  case ADVANCE: advance(m, operand); break;
  case ADVANCE_1: advance(m, fixed(r, sizeof(uint8_t))); break;
  case ADVANCE_2: advance(m, fixed(r, sizeof(uint16_t))); break;
  case ADVANCE_4: advance(m, fixed(r, sizeof(uint32_t))); break;
  case OFFSET: save(m, operand, uleb(r)); break;
  case RESTORE: restore(m, operand); break;
  case REMEMBER_STATE: m->remembered[m->depth++ % MAX_REMEMBERED] = m->row; break;
  case RESTORE_STATE: m->row = m->remembered[--m->depth % MAX_REMEMBERED]; break;
  case DEF_CFA_OFFSET: m->row.cfa_offset = uleb(r); break;
  case DEF_CFA_OFFSET_SF: m->row.cfa_offset = sleb(r) * m->common->data_factor; break;
  case DEF_CFA_EXPRESSION: define_cfa_by(m, part(r, uleb(r))); break;
  case ARGS_SIZE: uleb(r); break;
  default: execute_on_column(m, instruction, r);
  }
}

static void run(struct machine *m, struct reader instructions) {
  while (!m->there && instructions.at < instructions.end) execute(m, &instructions);
}

static struct rule rule_of(struct row row) {
  if (row.lost || row.bp_offset > 0) return (struct rule){NO_RULE, 0, 0};
  if (row.through_bp) return (struct rule){THROUGH_BP, -row.cfa_offset, 0};
  enum rule_kind kind = row.cfa_register == RSP ? FROM_SP : row.cfa_register == RBP ? FROM_BP : NO_RULE;
  return (struct rule){kind, row.cfa_offset, -row.bp_offset};
}

// .eh_frame_hdr, in the one form that linkers write. Its entries are in order, and count from its start.
struct index {
  uint8_t version, frames_encoding, count_encoding, entry_encoding;
  int32_t frames;
  uint32_t count;
  struct index_entry {
    int32_t function, description;
  } entries[];
};

// Returns the entry of the last function that starts at or before pc.
static const struct index_entry *search(const struct index *index, const uint8_t *pc) {
  if (pointer_size(index->frames_encoding) != sizeof index->frames || index->count_encoding != UDATA4 ||
      index->entry_encoding != (DATA_RELATIVE | SDATA4))
    return NULL;
  uint32_t low = 0, high = index->count;
  while (low < high) {
    uint32_t middle = low + (high - low) / 2;
    if ((const uint8_t *)index + index->entries[middle].function <= pc) low = middle + 1;
    else high = middle;
  }
  return low ? &index->entries[low - 1] : NULL;
}

struct rule rule_at(const uint8_t *pc) {
  const struct rule none = {NO_RULE, 0, 0};
  struct loaded_file file;
  if (!find_file(pc, &file) || !file.unwind_index) return none;
  const struct index_entry *entry = search((const struct index *)file.unwind_index, pc);
  if (!entry) return none;

  struct reader r = entry_at(file.unwind_index + entry->description);
  const uint8_t *link = r.at;
  struct common common = read_common(link - fixed(&r, sizeof(uint32_t)));
  fixed(&r, pointer_size(common.encoding)); // the function's address, which the index gave
  uint64_t size = fixed(&r, pointer_size(common.encoding));
  if (common.augmented) part(&r, uleb(&r));

  struct machine m = {.common = &common, .left = pc - (file.unwind_index + entry->function)};
  if (m.left >= size) return none;
  run(&m, common.instructions);
  run(&m, r);
  return rule_of(m.row);
}
