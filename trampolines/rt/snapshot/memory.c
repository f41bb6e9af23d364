// The program's address space. A run's brk and its usual mmap calls are served from
// arenas, with no system call; other mappings are real, and are removed after the run.
#include "snapshot.h"

enum { ARENA_SIZE = 256 << 20, MAX_MAPPINGS = 512, MAX_ARENA_MAPPING = 16 << 20 };

struct span {
  u64 start, end;
};

static struct span brk_arena, map_arena, allocated[MAX_MAPPINGS], real[MAX_MAPPINGS];
static u32 allocated_count, real_count;
static u64 saved_brk, brk_now, map_next;

// Takes less than size if the address space is limited.
static struct span add_arena(u64 addr, u64 size) {
  for (; size >= PAGE_SIZE; size = page_down(size / 2)) {
    i64 start = sys(mmap, addr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (addr ? MAP_FIXED_NOREPLACE : 0), -1);
    if (failed(start)) continue;
    add_region(start, start + size, PROT_RW, true);
    return (struct span){start, start + size};
  }
  return (struct span){addr, addr};
}

static u64 hex(const char **text) {
  u64 value = 0;
  for (char c; (c = *(*text)++) > '-';) value = value << 4 | (c <= '9' ? c - '0' : c - 'a' + 10);
  return value;
}

static bool is_ours(u64 addr) {
  if (is_runtime_memory(addr) || addr >> 47) return true;
  for (const struct module *m = modules; m < modules + setup.module_count; m++)
    if (m->header && within(addr, (u64)m->state, page_up(m->end))) return true;
  return false;
}

// Reads one line of /proc/self/maps: "start-end rwxp offset device inode name".
static void save_mapping(const char *line) {
  u64 start = hex(&line), end = hex(&line);
  u8 prot = (line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0) | (line[2] == 'x' ? PROT_EXEC : 0);
  bool shared = line[3] == 's', file = false;
  for (; *line != '\n'; line++) file |= *line == '/';
  if (is_ours(start) || (file && prot == PROT_RWX && module_part(place_of(start)))) return;
  if (shared && prot & PROT_WRITE) step_aside(REASON_SHARED_MAP, 0);
  add_region(start, end, prot, false)->file = file;
}

static bool is_allocated(u64 addr);
static const struct memory snapshot_memory;

void save_memory(void) {
  enum { MAPS_SIZE = 1 << 20 };
  char *maps = (char *)reserve(MAPS_SIZE), *end = maps;
  if (!maps) step_aside(REASON_MEMORY, 0);
  i64 fd = sys(open, "/proc/self/maps", O_RDONLY), size;
  if (failed(fd)) step_aside(REASON_NO_PROC, 0);
  while ((size = sys(read, fd, end, maps + MAPS_SIZE - end)) > 0) end += size;
  sys(close, fd);
  if (end == maps + MAPS_SIZE) step_aside(REASON_MEMORY, 0);
  for (const char *line = maps; line < end; line++)
    if (line == maps || line[-1] == '\n') save_mapping(line);

  // The kernel would grow the stack behind our back, so all that it may become is mapped now.
  const struct region *stack = region_of(stack_top), *last = stack, *first = stack;
  while (region_of(last->end)) last = region_of(last->end);
  while (region_of(first->start - 1)) first = region_of(first->start - 1);
  u64 bottom = page_up(last->end - stack_size);
  if (bottom < first->start && add_arena(bottom, first->start - bottom).end != first->start) step_aside(REASON_MEMORY, 0);
  brk_now = saved_brk = sys(brk, 0);
  brk_arena = add_arena(page_up(saved_brk), ARENA_SIZE);
  map_arena = add_arena(0, ARENA_SIZE);
  map_next = map_arena.start;
  protect_regions(is_allocated);
  memory = &snapshot_memory;
}

void restore_memory(void) {
  for (; real_count; real_count--) sys(munmap, real[real_count - 1].start, real[real_count - 1].end - real[real_count - 1].start);
  allocated_count = 0;
  brk_now = saved_brk;
  map_next = map_arena.start;
  restore_pages();
}

static struct span *find(struct span *spans, u32 count, u64 addr) {
  for (struct span *s = spans + count; s-- > spans;)
    if (within(addr, s->start, s->end)) return s;
  return NULL;
}

static bool is_allocated(u64 addr) {
  if (within(addr, brk_arena.start, brk_arena.end)) return addr < page_up(brk_now);
  return !within(addr, map_arena.start, map_arena.end) || find(allocated, allocated_count, addr);
}

// Returns 0 if the arena has no room. A page is left out after each mapping, to catch overruns.
static u64 allocate(u64 size) {
  size = page_up(size);
  if (!size || size > MAX_ARENA_MAPPING || allocated_count == MAX_MAPPINGS || size + PAGE_SIZE > map_arena.end - map_next) return 0;
  allocated[allocated_count++] = (struct span){map_next, map_next + size};
  map_next += size + PAGE_SIZE;
  return map_next - size - PAGE_SIZE;
}

static i64 note_real(i64 addr, u64 size) {
  if (failed(addr)) return addr;
  struct span *s = find(real, real_count, addr);
  if (s && addr + size <= s->end) return addr;
  if (real_count == MAX_MAPPINGS) {
    sys(munmap, addr, size);
    step_aside(REASON_MEMORY, 0);
  }
  real[real_count++] = (struct span){addr, addr + page_up(size)};
  return addr;
}

static i64 unmap(u64 start, u64 size) {
  if (start % PAGE_SIZE || !size) return -EINVAL;
  u64 end = page_up(start + size);
  struct span *s = find(allocated, allocated_count, start);
  if (s && s->start == start && s->end == end) {
    if (end + PAGE_SIZE == map_next && !protection_changed()) {
      wipe(start, end);
      map_next = start;
    }
    *s = allocated[--allocated_count];
  } else if (region_of(start)) {
    set_protection(start, end, PROT_NONE);
  } else if ((s = find(real, real_count, start)) && end <= s->end) {
    i64 result = sys(munmap, start, size);
    if (s->start == start && s->end == end) *s = real[--real_count];
    return result;
  } else {
    step_aside(REASON_MEMORY, SYS_munmap);
  }
  return 0;
}

static i64 map_contents(const struct mapping *m) {
  if (!m->size) return -EINVAL;
  u64 addr = m->flags & MAP_FIXED ? 0 : allocate(m->size);
  if (!addr) step_aside(REASON_INPUT, SYS_mmap);
  if (m->offset < m->contents_size)
    copy((void *)addr, m->contents + m->offset, MIN(page_up(m->size), m->contents_size - m->offset));
  return addr;
}

static i64 map(const struct mapping *m) {
  if (m->contents) return map_contents(m);
  u64 addr = m->addr, size = m->size, prot = m->prot, flags = m->flags;
  bool plain = flags & MAP_ANONYMOUS && (flags & MAP_TYPE) == MAP_PRIVATE;
  if (flags & MAP_FIXED && region_of(addr)) {
    if (!plain || region_of(addr)->file || !is_allocated(addr)) step_aside(REASON_MEMORY, SYS_mmap);
    set_protection(addr, page_up(addr + size), PROT_RW);
    wipe(addr, page_up(addr + size));
    if (prot != PROT_RW) set_protection(addr, page_up(addr + size), prot);
    return addr;
  }
  if (plain && prot == PROT_RW && !addr && !(flags & (MAP_32BIT | MAP_GROWSDOWN)) && (addr = allocate(size))) return addr;
  return note_real(sys(mmap, m->addr, size, prot, flags, m->real, m->offset), size);
}

static i64 remap(const struct call *c) {
  u64 old = c->arg[0], old_size = page_up(c->arg[1]), size = page_up(c->arg[2]), flags = c->arg[3];
  if (!region_of(old)) return note_real(sys(mremap, old, c->arg[1], size, flags, c->arg[4]), size);
  if (flags & ~MREMAP_MAYMOVE || region_of(old)->file) step_aside(REASON_MEMORY, SYS_mremap);
  if (size <= old_size) return old;
  if (!flags) return -ENOMEM;
  i64 addr = map(&(struct mapping){.size = size, .prot = PROT_RW, .flags = MAP_PRIVATE | MAP_ANONYMOUS, .real = -1});
  if (failed(addr)) return addr;
  copy((void *)addr, (void *)old, old_size);
  unmap(old, old_size);
  return addr;
}

static i64 move_brk(u64 to) {
  if (to > brk_arena.end || !region_of(to - 1) || to + (1UL << 32) < saved_brk) return brk_now;
  if (to < brk_now) wipe(page_up(to), page_up(brk_now));
  return brk_now = to;
}

static i64 advise(u64 addr, u64 size, u64 advice) {
  const struct region *r = region_of(addr);
  if (!r) return sys(madvise, addr, size, advice);
  if (advice == MADV_DONTNEED && r->file && r->prot & PROT_WRITE) step_aside(REASON_MEMORY, SYS_madvise);
  if (advice == MADV_DONTNEED && !r->file) wipe(addr, page_up(addr + size));
  return 0;
}

static i64 protect(u64 addr, u64 size, u64 prot) {
  if (addr % PAGE_SIZE) return -EINVAL;
  i64 result = region_of(addr) ? 0 : sys(mprotect, addr, size, prot);
  if (!result) set_protection(addr, page_up(addr + size), prot & PROT_RWX);
  return result;
}

static const struct memory snapshot_memory = {move_brk, map, unmap, remap, protect, advise, touch};
