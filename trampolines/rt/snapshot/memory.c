// The calls that change memory that is mapped already. What Linux would do to only a part of a range is done here too.
#include "memory.h"

// Returns the end of a range, or 0 if it does not fit the address space.
static u64 end_of(u64 start, u64 size) { return start <= USER_END && size <= USER_END - start ? page_up(start + size) : 0; }

static void refuse_special(u64 start, u64 end, u64 number) {
  if (!end || kinds_in(start, end) & (1 << OURS | 1 << STACK_ROOM)) step_aside(REASON_MEMORY, number);
}

static i64 protect_real(struct area part, u8 prot) {
  u64 size = part.end - part.start;
  prepare_real_change();
  i64 result = sys(mprotect, part.start, size, prot);
  if (failed(result)) return judge_refusal(result, prot & PROT_WRITE ? size : 0);
  part.prot = prot;
  note_real_area(part);
  forget_readable();
  return 0;
}

static void protect_tracked(struct area part, u8 prot) {
  if (prot == part.prot) return;
  // These depend on the processor, on how a file was opened, and on how its file system is mounted.
  bool is_new_code = prot & ~part.prot & PROT_EXEC && part.kind != ANONYMOUS;
  if (prot == PROT_EXEC || part.prot == PROT_EXEC || (part.shared && prot & PROT_WRITE) || is_new_code)
    step_aside(REASON_MEMORY, SYS_mprotect);
  part.prot = prot;
  part.origin = new_origin();
  change_area(part);
}

static i64 protect(u64 start, u64 size, u64 prot) {
  if (start % PAGE_SIZE) return -EINVAL;
  if (prot & ~PROT_RWX) step_aside(REASON_MEMORY, SYS_mprotect);
  if (!size) return 0;
  u64 end = end_of(start, size);
  refuse_special(start, end, SYS_mprotect);
  for (struct area part; start < end; start = part.end) {
    if (!next_part(&part, start, end) || part.start > start || is_vacant(&part)) return -ENOMEM;
    bool becomes_data = prot & ~part.prot & PROT_WRITE && !part.shared;
    if (becomes_data && part.kind == ANONYMOUS && overruns_data_limit(part.end - part.start)) return -ENOMEM;
    i64 error = 0;
    if (part.kind == REAL) error = protect_real(part, prot);
    else protect_tracked(part, prot);
    if (error) return error;
  }
  return 0;
}

static void discard(struct area part) {
  if (part.kind == PAST_END || part.shared) return;
  if (part.kind != ANONYMOUS) step_aside(REASON_MEMORY, SYS_madvise); // it would show its file's bytes again
  if (is_wiped(part.start, part.end)) return;
  struct area writable = part;
  writable.prot = PROT_RW;
  if (part.prot != PROT_RW) change_area(writable);
  wipe(part.start, part.end);
  if (part.prot != PROT_RW) change_area(part);
}

static void advise_tracked(struct area part, u64 advice) {
  switch (advice) {
  case MADV_WILLNEED: return;
  case MADV_DONTNEED: return discard(part);
  case MADV_FREE: // the pages may keep their bytes
    if (part.kind == ANONYMOUS) return;
    break;
  case MADV_NORMAL:
  case MADV_RANDOM:
  case MADV_SEQUENTIAL:
  case MADV_HUGEPAGE:
  case MADV_NOHUGEPAGE:
  case MADV_DONTDUMP:
  case MADV_DODUMP: // Linux may split the mapping, which only mremap shows
    part.origin = new_origin();
    return change_area(part);
  }
  step_aside(REASON_MEMORY, SYS_madvise);
}

static i64 advise(u64 start, u64 size, u64 advice) {
  bool is_common = advice <= MADV_DONTNEED;
  if (start % PAGE_SIZE || (!is_common && failed(sys(madvise, 0, 0, advice)))) return -EINVAL;
  if (!size) return 0;
  u64 end = end_of(start, size);
  refuse_special(start, end, SYS_madvise);
  u32 kinds = kinds_in(start, end);
  if (!(kinds & ~UNTRACKED)) return sys(madvise, start, size, advice);
  if (kinds & 1 << REAL || (kinds & UNMAPPED && !is_common)) step_aside(REASON_MEMORY, SYS_madvise);
  for (struct area part; next_part(&part, start, end); start = part.end)
    if (!is_vacant(&part)) advise_tracked(part, advice);
  return kinds & UNMAPPED ? -ENOMEM : 0;
}

// The range may hold several real mappings, which are noted as one. That only matters for the count of data.
static i64 remap_real(const struct call *c, struct area a, u64 size) {
  u64 flags = c->arg[3], wanted = c->arg[4];
  bool is_plain = !(kinds_in(a.start, a.end) & ~(1 << REAL));
  if (!is_plain || (flags & MREMAP_FIXED && (!end_of(wanted, size) || kinds_in(wanted, wanted + size) & ~UNTRACKED)))
    step_aside(REASON_MEMORY, SYS_mremap);
  prepare_real_change();
  i64 addr = sys(mremap, a.start, a.end - a.start, size, flags, wanted);
  if (failed(addr)) return flags & MREMAP_MAYMOVE ? judge_refusal(addr, a.prot & PROT_WRITE ? size : 0) : addr;
  if (!(flags & MREMAP_DONTUNMAP)) forget_real_areas(a.start, a.end);
  a.start = addr;
  a.end = addr + size;
  note_real_area(a);
  return addr;
}

static i64 move_mapping(struct area old, u64 size) {
  if (!(access_of(&old) & PROT_READ)) step_aside(REASON_MEMORY, SYS_mremap);
  i64 addr = map_memory(&(struct mapping){.size = size, .prot = PROT_RW, .flags = MAP_PRIVATE | MAP_ANONYMOUS, .real = -1});
  if (failed(addr)) step_aside(REASON_LIMIT, SYS_mremap); // Linux would not have needed room for both
  copy((void *)addr, (void *)old.start, old.end - old.start);
  if (old.prot != PROT_RW) protect(addr, size, old.prot);
  unmap_memory(old.start, old.end - old.start);
  return addr;
}

static i64 grow_mapping(struct area old, u64 size, bool may_move) {
  u32 kinds = kinds_in(old.end, old.start + size);
  if (old.kind != ANONYMOUS || old.prot & PROT_EXEC) step_aside(REASON_MEMORY, SYS_mremap);
  bool is_large = size > MAX_POOLED && within(old.start, layout.pool_start, layout.pool_end);
  if (kinds & ~UNMAPPED || (is_large && may_move)) return may_move ? move_mapping(old, size) : -ENOMEM;
  if (kinds & GAP) step_aside(REASON_MEMORY, SYS_mremap);
  u64 flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
  map_memory(&(struct mapping){.addr = old.end, .size = old.start + size - old.end, .prot = old.prot, .flags = flags});
  old.end = old.start + size;
  change_area(old); // as one mapping
  return old.start;
}

static i64 remap(const struct call *c) {
  u64 start = c->arg[0], end = end_of(start, c->arg[1]), flags = c->arg[3];
  if (start % PAGE_SIZE || !c->arg[2]) return -EINVAL;
  if (end == start || !end_of(start, c->arg[2])) step_aside(REASON_MEMORY, SYS_mremap);
  refuse_special(start, end, SYS_mremap);
  u64 size = page_up(c->arg[2]);
  struct area old;
  bool is_mapped = next_part(&old, start, end) && old.start == start && !is_vacant(&old);
  bool grows_data = is_mapped && old.end == end && start + size > end && old.prot & PROT_WRITE && !old.shared;
  if (grows_data && flags == MREMAP_MAYMOVE && overruns_data_limit(start + size - end)) return -ENOMEM;
  if (is_mapped && old.kind == REAL) {
    old.end = end;
    return remap_real(c, old, size);
  }
  if (flags & ~MREMAP_MAYMOVE) step_aside(REASON_MEMORY, SYS_mremap);
  if (!is_mapped) return -EFAULT;
  if (start + size < end) unmap_memory(start + size, end - start - size);
  if (start + size <= end) return start;
  if (old.end < end) step_aside(REASON_MEMORY, SYS_mremap); // Linux may or may not have joined these areas
  return grow_mapping(old, size, flags);
}

static bool is_mapped(u64 start, u64 size) {
  if (!size) return true;
  u64 end = end_of(start, size);
  u32 kinds = end ? kinds_in(start, end) : GAP;
  if (kinds & 1 << STACK_ROOM) step_aside(REASON_MEMORY, 0);
  return !(kinds & UNMAPPED);
}

const struct memory snapshot_memory = {
    .brk = move_break,
    .map = map_memory,
    .unmap = unmap_memory,
    .remap = remap,
    .protect = protect,
    .advise = advise,
    .is_mapped = is_mapped,
    .expose = expose,
};
