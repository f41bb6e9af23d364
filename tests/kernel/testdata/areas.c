// Steps name memory by area and offset, since the kernel and the snapshot may put a mapping in different places.
// What lies beside a mapping, or has since moved into a hole, differs too. So a step that touches it is skipped.
#include "interpreter.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_PAGES = 8192, OWN_PAGES = 8, STACK_DEPTH = 1 << 20 };
enum page { UNKNOWN, MAPPED, HOLE };
#define VOID_ADDR 0x300000000000 // far from all that the kernel or the runtime maps

static struct area {
  uint64_t base, count;
  uint8_t pages[MAX_PAGES];
} areas[AREAS];

#define PAGES(name) name[OWN_PAGES][PAGE] __attribute__((aligned(PAGE)))
#define MARKED(mark) {[0 ... OWN_PAGES - 1] = {mark, 1, 2, 3, [PAGE - 2] = 4, mark}}
static uint8_t PAGES(data) = MARKED('d');
static const uint8_t PAGES(constants) = MARKED('c');
static uint8_t PAGES(bss), PAGES(buffer);

static uint64_t pages_in(uint64_t size) { return size / PAGE + (size % PAGE != 0); }

static void set_area(int index, uint64_t base, uint64_t count, enum page state) {
  struct area *a = &areas[index];
  a->base = base;
  a->count = count < MAX_PAGES ? count : MAX_PAGES;
  memset(a->pages, state, a->count);
}

void find_areas(void) {
  uint64_t heap = pages_in(syscall(SYS_brk, 0)) * PAGE;
  syscall(SYS_brk, heap);
  set_area(VOID, VOID_ADDR, MAX_PAGES, HOLE);
  set_area(BREAK, heap, MAX_PAGES, HOLE);
  set_area(DATA, (uint64_t)data, OWN_PAGES, MAPPED);
  set_area(BSS, (uint64_t)bss, OWN_PAGES, MAPPED);
  set_area(CONSTANTS, (uint64_t)constants, OWN_PAGES, MAPPED);
  set_area(BUFFER, (uint64_t)buffer, OWN_PAGES, MAPPED);
  set_area(STACK, ((uint64_t)&heap - STACK_DEPTH) / PAGE * PAGE, OWN_PAGES, MAPPED); // it has yet to grow that far
}

uint64_t address_of(const struct operand *o) { return areas[o->index].base + o->value; }

// A span is some pages of an area. It may reach past the area's end.
struct span {
  struct area *area;
  uint64_t first, end;
};

static struct span span_of(const struct operand *o, uint64_t from, uint64_t to) {
  return (struct span){&areas[o->index], (o->value + from) / PAGE, pages_in(o->value + to)};
}

static bool holds(struct span s, enum page state) {
  for (uint64_t i = s.first; i < s.end && i < s.area->count; i++)
    if (s.area->pages[i] == state) return true;
  return state == UNKNOWN && s.end > s.area->count;
}

static void mark(struct span s, enum page state) {
  for (uint64_t i = s.first; i < s.end && i < s.area->count; i++) s.area->pages[i] = state;
}

bool is_known(const struct operand *o) {
  return o->value >= 0 && !holds(span_of(o, 0, o->extent ? o->extent : 1), UNKNOWN);
}

// The kernel has chosen a place, and may have filled any hole among its earlier choices.
static void forget_holes(void) {
  for (struct area *a = areas; a < areas + PLACED_AREAS; a++)
    for (uint64_t i = 0; i < a->count; i++)
      if (a->pages[i] == HOLE) a->pages[i] = UNKNOWN;
}

// The pages that mremap needs if it is to stay in place.
static struct span growth_of(const struct step *s, const uint64_t *args) {
  return span_of(&s->args[0], pages_in(args[1]) * PAGE, args[2]);
}

static bool may_or_may_not_fit(const struct step *s, const uint64_t *args) {
  struct span growth = growth_of(s, args);
  return !(args[3] & MREMAP_FIXED) && growth.first < growth.end && holds(growth, UNKNOWN) && !holds(growth, MAPPED);
}

bool depends_on_layout(const struct step *s, const uint64_t *args) {
  return s->action == CALL && s->number == SYS_mremap && !(args[3] & MREMAP_MAYMOVE) && may_or_may_not_fit(s, args);
}

// What a call that gives an address is said to return.
enum { AS_ASKED, ELSEWHERE, ANYWHERE, MISALIGNED };

static int64_t follow_map(const struct step *s, const uint64_t *args, uint64_t result) {
  if (s->args[0].kind == ADDRESS && result == args[0]) {
    mark(span_of(&s->args[0], 0, args[1]), MAPPED);
    return AS_ASKED;
  }
  forget_holes();
  set_area(s->area, result, pages_in(args[1]), MAPPED);
  return result % PAGE ? MISALIGNED : ELSEWHERE;
}

static int64_t follow_remap(const struct step *s, const uint64_t *args, uint64_t result) {
  struct span old = span_of(&s->args[0], 0, args[1]);
  if (may_or_may_not_fit(s, args)) {
    forget_holes();
    mark(span_of(&s->args[0], 0, args[2]), UNKNOWN);
    set_area(s->area, result, pages_in(args[2]), MAPPED);
    return ANYWHERE;
  }
  if (result == args[0]) { // a hole in the part that is kept stays one
    mark(span_of(&s->args[0], pages_in(args[2]) * PAGE, args[1]), HOLE);
    mark(growth_of(s, args), MAPPED);
    return AS_ASKED;
  }
  bool fixed = args[3] & MREMAP_FIXED;
  if (!fixed) forget_holes();
  if (!(args[3] & MREMAP_DONTUNMAP)) mark(old, HOLE);
  if (fixed) mark(span_of(&s->args[4], 0, args[2]), MAPPED);
  else set_area(s->area, result, pages_in(args[2]), MAPPED);
  return fixed && result == args[4] ? AS_ASKED : ELSEWHERE;
}

// Notes what a call did to the areas, and returns its result in a form that does not depend on where they lie.
int64_t follow_layout(const struct step *s, const uint64_t *args, int64_t result) {
  if (failed(result)) return result;
  switch (s->number) {
  case SYS_mmap: return follow_map(s, args, result);
  case SYS_mremap: return follow_remap(s, args, result);
  case SYS_munmap: mark(span_of(&s->args[0], 0, args[1]), HOLE); break;
  case SYS_brk: return result - areas[BREAK].base;
  }
  return result;
}
