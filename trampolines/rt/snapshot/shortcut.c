// Catching a system call by signal takes microseconds. So the first time that a
// site traps, it is patched to jump to the runtime, where its bytes allow that.
#include "../run/process.h"
#include "snapshot.h"

enum { POOL_SIZE = 64 << 10, SHORTCUT_SIZE = 64, SLOTS = POOL_SIZE / SHORTCUT_SIZE, MARGIN = 16, REACH = 1 << 30 };
enum { JUMP = 0xe9, LOAD_EAX = 0xb8, BREAKPOINT = 0xcc };

// One pool lies among the libraries, the other below the program.
static struct pool {
  u8 *start;
  bool taken[SLOTS];
} pools[2];

// This comes before start-up, or a pool might fill a hole that the program has made, and hide a use of it.
void reserve_shortcuts(void) {
  u64 hints[] = {0, page_down(own_program()->bias + own_program()->header->original) - 4 * POOL_SIZE};
  for (u64 i = 0; i < LENGTH(pools); i++) {
    i64 addr = sys(mmap, hints[i], POOL_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (!failed(addr)) pools[i].start = (u8 *)addr;
  }
}

void claim_shortcuts(void) {
  for (const struct pool *p = pools; p < pools + LENGTH(pools); p++)
    if (p->start) claim((u64)p->start, (u64)p->start + POOL_SIZE);
}

static bool protect_code(const u8 *code, u64 size, u8 prot) {
  u64 start = page_down((u64)code);
  return !failed(sys(mprotect, start, page_up((u64)code + size) - start, prot));
}

static u8 *put(u8 *at, const void *bytes, u64 size) { return (u8 *)copy(at, bytes, size) + size; }

static void put_jump(u8 *at, u64 to) {
  at[0] = JUMP;
  *(i32 *)(at + 1) = to - (u64)at - JUMP_SIZE;
}

// The jump covers the instruction before the call, or else the call and the instruction after it.
struct plan {
  u8 *patch;         // NULL if there is no room for a jump
  u64 before, after; // how many bytes move to the shortcut
  u8 prot;
};

static bool jumps_to_shortcut(const u8 *code) {
  u64 to = (u64)code + JUMP_SIZE + *(const i32 *)(code + 1);
  for (const struct pool *p = pools; p < pools + LENGTH(pools); p++)
    if (code[0] == JUMP && p->start && within(to, (u64)p->start, (u64)p->start + POOL_SIZE)) return true;
  return false;
}

static bool is_fixed_code(const struct area *a) {
  return a && a->kind == OF_FILE && !a->altered && !a->shared && a->prot == (PROT_READ | PROT_EXEC);
}

static struct plan plan_shortcut(u64 site, u64 number) {
  u8 *before = (u8 *)site - JUMP_SIZE;
  if (module_of_copy(site)) return (struct plan){before[JUMP_SIZE - 1] == SYSCALL_MARK ? before : NULL, 0, 0, PROT_RWX};
  const struct area *r = area_at(current_areas(), site);
  if (!is_fixed_code(r) || !within(site, r->start + MARGIN, r->end - MARGIN)) return (struct plan){0};
  if (number == SYS_rt_sigreturn) return (struct plan){0}; // unwinders and probes know a signal's frame by these bytes
  if (jumps_to_shortcut(before)) return (struct plan){0};  // it has one, and traps because its call is made again
  bool has_prefix = (before[-1] & 0xf1) == 0x41; // it would load r8d
  if (before[0] == LOAD_EAX && *(u32 *)(before + 1) == number && !has_prefix)
    return (struct plan){before, JUMP_SIZE, 0, r->prot};
  u64 next = site + SYSCALL_SIZE, after = movable_size((u8 *)next);
  if (!after || actual_pc(next) != next) return (struct plan){0}; // or it has had one, which was taken back
  return (struct plan){(u8 *)site, 0, after, r->prot};
}

// Other code may jump to the instruction after the call. So a jump that covers it gets a distance whose byte there is int3.
static bool suits(const struct plan *plan, const u8 *slot) {
  u64 distance = slot - plan->patch - JUMP_SIZE;
  return distance + REACH < 2UL * REACH && (!plan->after || (u8)(distance >> 8) == BREAKPOINT);
}

static u8 *allocate_for(const struct plan *plan) {
  for (struct pool *p = pools; p < pools + LENGTH(pools); p++)
    for (u32 i = 0; p->start && i < SLOTS; i++) {
      u8 *slot = p->start + i * SHORTCUT_SIZE;
      if (p->taken[i] || !suits(plan, slot)) continue;
      p->taken[i] = true;
      return slot;
    }
  return NULL;
}

// The shortcut is one of these:
//
//   (the instruction before)  lea (after the site)(%rip), %rcx;  jmp *handler
//   lea 1f(%rip), %rcx;  jmp *handler;  1: (the instruction after)  jmp back
static void write_shortcut(u8 *at, u64 next, const struct plan *plan, void (*handler)(void)) {
  static const u8 load_rcx[] = {0x48, 0x8d, 0x0d}, jump_through_next[] = {0xff, 0x25, 0, 0, 0, 0};
  at = put(at, plan->patch, plan->before);
  i32 *distance = (i32 *)put(at, load_rcx, sizeof load_rcx);
  at = put((u8 *)(distance + 1), jump_through_next, sizeof jump_through_next);
  at = put(at, &handler, sizeof handler);
  *distance = (plan->after ? (u64)at : next) - (u64)(distance + 1);
  if (!plan->after) return;
  note_moved_instruction(next, (u64)at);
  put_jump(put(at, (u8 *)next, plan->after), next + plan->after);
}

void add_shortcut(u64 site, u64 number, void (*handler)(void)) {
  static u64 tried[64];
  u64 *last = &tried[mix(site) % LENGTH(tried)];
  if (*last == site) return;
  *last = site;
  struct plan plan = plan_shortcut(site, number);
  u8 *shortcut = plan.patch ? allocate_for(&plan) : NULL;
  if (!shortcut || !protect_code(shortcut, SHORTCUT_SIZE, PROT_RWX) || !protect_code(plan.patch, JUMP_SIZE, PROT_RWX)) return;
  write_shortcut(shortcut, site + SYSCALL_SIZE, &plan, handler);
  put_jump(plan.patch, (u64)shortcut);
  protect_code(plan.patch, JUMP_SIZE, plan.prot);
  protect_code(shortcut, SHORTCUT_SIZE, PROT_READ | PROT_EXEC);
}

// The code that jumps there may run more often than the call, so the site goes back to trapping.
bool undo_shortcut(u64 breakpoint) {
  const u8 *moved = (const u8 *)actual_pc(breakpoint);
  if ((u64)moved == breakpoint) return false;
  u8 *site = (u8 *)breakpoint - SYSCALL_SIZE;
  if (!is_fixed_code(area_at(current_areas(), breakpoint)) || !protect_code(site, JUMP_SIZE, PROT_RWX)) return true;
  put(put(site, "\x0f\x05", SYSCALL_SIZE), moved, MIN_MOVED);
  protect_code(site, JUMP_SIZE, PROT_READ | PROT_EXEC);
  return true;
}
