// Learns what is mapped at the snapshot, and sets room aside for what runs will map.
#include "memory.h"

#include <sys/resource.h>

enum { MAX_AREAS = 8192, TEXT_SIZE = 2 << 20, ROOM_SIZE = 256 << 20 };
#define WIDE_POOL_SIZE (4UL << 30) // for the stacks and heaps of as many threads as there may be

struct layout layout;

static void add(struct area a) {
  if (layout.areas.count + MOST_ADDED > layout.areas.capacity) step_aside(REASON_LIMIT, 0);
  put_area(&layout.areas, a);
}

void claim(u64 start, u64 end) { add((struct area){.start = start, .end = end, .kind = OURS}); }

static const char *read_text(const char *path, char *text) {
  i64 fd = sys(open, path, O_RDONLY);
  if (failed(fd)) step_aside(REASON_NO_PROC, 0);
  u64 size = 0;
  for (i64 part = 1; part > 0; size += MAX(part, 0)) part = sys(read, fd, text + size, TEXT_SIZE - size);
  sys(close, fd);
  if (size == TEXT_SIZE) step_aside(REASON_LIMIT, 0);
  text[size] = 0;
  return text;
}

static const char *read_hex(const char *text, u64 *value) {
  for (*value = 0; *text != '-' && *text != ' '; text++)
    *value = *value << 4 | (*text <= '9' ? *text - '0' : *text - 'a' + 10);
  return text;
}

static const char *skip_fields(const char *text, int count) {
  for (; count > 0; count--) {
    while (*text && *text != ' ' && *text != '\n') text++;
    while (*text == ' ') text++;
  }
  return text;
}

// Reads a line of /proc/self/maps: "start-end rwxp offset device inode name".
static void add_mapping(const char *line, u32 origin) {
  struct area a = {.origin = origin};
  line = read_hex(line, &a.start) + 1;
  line = read_hex(line, &a.end) + 1;
  a.prot = (line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0) | (line[2] == 'x' ? PROT_EXEC : 0);
  a.shared = line[3] == 's';
  const char *name = skip_fields(line, 4);
  a.of_own_file = after_prefix(name, "/memfd:" SHARED_FILE_NAME " ");
  a.kind = name[0] == '/' ? OF_FILE : ANONYMOUS;
  if (after_prefix(name, "[v")) a.kind = OURS; // the vDSO and its data
  if (a.prot & PROT_WRITE && !a.shared && !after_prefix(name, "[stack]")) layout.data_size += a.end - a.start;
  add(a);
}

static void read_mappings(const char *maps) {
  u32 origin = 1;
  for (const char *at = maps; *at; at++)
    if (at == maps || at[-1] == '\n') add_mapping(at, origin++);
  claim(SHARED_ADDR, SHADOW_ADDR - PAGE_SIZE);
  for (const struct module *m = modules; m < modules + setup.module_count; m++)
    if (m->header) claim((u64)m->state, page_up(m->end));
  EACH_AREA(a, &layout.areas, 0, USER_END)
    if (a->shared && a->prot & PROT_WRITE && !a->of_own_file) step_aside(REASON_SHARED_MAP, 0);
}

static u64 read_lowest_break(const char *stat) {
  enum { NAME_FIELD = 2, START_BRK_FIELD = 47 };
  const char *name_end = stat;
  for (; *stat; stat++)
    if (*stat == ')') name_end = stat;
  u64 addr;
  read_decimal(skip_fields(name_end, START_BRK_FIELD - NAME_FIELD), &addr);
  return addr;
}

// Takes less than size if the address space is limited. Returns the area, which is empty if there is no room at all.
static struct area add_room(u64 addr, u64 size, u8 kind) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (addr ? MAP_FIXED_NOREPLACE : 0);
  for (; size >= PAGE_SIZE; size = page_down(size / 2)) {
    i64 start = sys(mmap, addr, size, PROT_NONE, flags, -1);
    if (failed(start)) continue;
    struct area room = {.start = start, .end = start + size, .kind = kind, .dark = true};
    room.prot = kind == STACK_ROOM ? area_at(&layout.areas, stack_top)->prot : PROT_NONE;
    add(room);
    return room;
  }
  return (struct area){.start = addr, .end = addr};
}

// The kernel would grow the stack behind our back, so all that it may become is mapped now.
static void add_stack_room(void) {
  const struct area *first = area_at(&layout.areas, stack_top), *last = first;
  while (area_at(&layout.areas, last->end)) last++;
  while (area_at(&layout.areas, first->start - 1)) first--;
  u64 bottom = page_up(last->end - stack_size), top = first->start;
  if (bottom < top && add_room(bottom, top - bottom, STACK_ROOM).end != top) step_aside(REASON_MEMORY, 0);
}

// Returns USER_END if there is none.
static u64 soft_limit(int resource) {
  struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  sys(getrlimit, resource, &limit);
  return MIN(limit.rlim_cur, USER_END);
}

void read_layout(void) {
  char *text = reserve(TEXT_SIZE);
  layout.areas = (struct areas){.list = reserve(MAX_AREAS * sizeof(struct area)), .capacity = MAX_AREAS};
  if (!text || !layout.areas.list) step_aside(REASON_MEMORY, 0);
  read_mappings(read_text("/proc/self/maps", text));
  layout.lowest_break = read_lowest_break(read_text("/proc/self/stat", text));
  add_stack_room();
  layout.first_break = sys(brk, 0);
  layout.break_end = add_room(page_up(layout.first_break), ROOM_SIZE, VACANT).end;
  struct area pool = add_room(0, soft_limit(RLIMIT_AS) == USER_END ? WIDE_POOL_SIZE : ROOM_SIZE, VACANT);
  layout.pool_start = pool.start;
  layout.pool_end = pool.end;
  layout.data_limit = soft_limit(RLIMIT_DATA);
}
