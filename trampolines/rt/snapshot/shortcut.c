// Catching a system call by signal takes microseconds. So the first time that a
// site traps, it is patched to jump to the runtime, where its bytes allow that.
#include "snapshot.h"

enum { POOL_SIZE = 64 << 10, SHORTCUT_SIZE = 48, SEARCH = 2048, MARGIN = 8, REACH = 1 << 30 };
enum { JUMP = 0xe9, SHORT_JUMP = 0xeb, SHORT_BRANCH = 0x70, ESCAPE = 0x0f, BRANCH = 0x80, LOAD_EAX = 0xb8, RETURN = 0xc3 };

// One pool lies among the libraries, the other below the program.
static struct pool {
  u8 *next, *end;
} pools[2];

// This comes before start-up, or a pool might fill a hole that the program has made, and hide a use of it.
void reserve_shortcuts(void) {
  u64 hints[] = {0, page_down(modules[0].bias + modules[0].header->original) - 4 * POOL_SIZE};
  for (u64 i = 0; i < LENGTH(pools); i++) {
    i64 addr = sys(mmap, hints[i], POOL_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (!failed(addr)) pools[i] = (struct pool){(u8 *)addr, (u8 *)addr + POOL_SIZE};
  }
}

void claim_shortcuts(void) {
  for (const struct pool *p = pools; p < pools + LENGTH(pools); p++)
    if (p->end) claim((u64)p->next, (u64)p->end);
}

static bool protect_code(const u8 *code, u64 size, u8 prot) {
  u64 start = page_down((u64)code);
  return !failed(sys(mprotect, start, page_up((u64)code + size) - start, prot));
}

static u8 *allocate_near(u64 site) {
  for (struct pool *p = pools; p < pools + LENGTH(pools); p++) {
    if (p->end - p->next < SHORTCUT_SIZE || !within((u64)p->next, site - REACH, site + REACH)) continue;
    p->next += SHORTCUT_SIZE;
    return p->next - SHORTCUT_SIZE;
  }
  return NULL;
}

static u8 *put(u8 *at, const void *bytes, u64 size) { return (u8 *)copy(at, bytes, size) + size; }

static void put_jump(u8 *at, u64 to) {
  at[0] = JUMP;
  *(i32 *)(at + 1) = to - (u64)at - JUMP_SIZE;
}

static bool is_padding(const u8 *code) {
  return same(code, "\x0f\x1f", 2) || same(code, "\x66\x2e", 2) || same(code, "\x66\x66", 2);
}

// Returns the size of the instruction at code if it is one that C libraries put after a system call, and can be moved.
static u64 movable(const u8 *code) {
  if (code[0] == 0x3d) return 5;                    // cmp $imm, %eax
  if (code[0] == 0x48 && code[1] == 0x3d) return 6; // cmp $imm, %rax
  bool moves_or_tests = (code[0] & 0xfa) == 0x48 && (code[1] == 0x89 || code[1] == 0x85);
  if (moves_or_tests && code[2] >= 0xc0) return 3;  // of two registers
  if (code[0] == RETURN && is_padding(code + 1)) return 3;
  return 0;
}

// Reads every nearby byte as if it began a branch, so it errs toward yes.
static bool may_be_jumped_to(u64 addr, const struct area *r) {
  const u8 *end = (u8 *)MIN(addr + SEARCH, r->end - JUMP_SIZE);
  for (const u8 *at = (u8 *)MAX(addr - SEARCH, r->start + 1); at < end; at++) {
    bool is_short = *at == SHORT_JUMP || (*at & 0xf0) == SHORT_BRANCH;
    bool is_long = *at == JUMP || (at[-1] == ESCAPE && (*at & 0xf0) == BRANCH);
    if (is_short && (u64)at + 2 + (int8_t)at[1] == addr) return true;
    if (is_long && (u64)at + JUMP_SIZE + *(i32 *)(at + 1) == addr) return true;
  }
  return false;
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
    if (code[0] == JUMP && p->end && within(to, (u64)p->end - POOL_SIZE, (u64)p->end)) return true;
  return false;
}

static struct plan plan_shortcut(u64 site, u64 number) {
  u8 *before = (u8 *)site - JUMP_SIZE;
  if (module_of_copy(site)) return (struct plan){before[JUMP_SIZE - 1] == SYSCALL_MARK ? before : NULL, 0, 0, PROT_RWX};
  const struct area *r = area_at(current_areas(), site);
  bool is_fixed_code = r && r->kind == OF_FILE && !r->altered && !r->shared && r->prot == (PROT_READ | PROT_EXEC);
  if (!is_fixed_code || !within(site, r->start + MARGIN, r->end - MARGIN)) return (struct plan){0};
  if (number == SYS_rt_sigreturn) return (struct plan){0}; // unwinders and probes know a signal's frame by these bytes
  if (jumps_to_shortcut(before)) return (struct plan){0};  // it has one, and traps because its call is made again
  bool has_prefix = (before[-1] & 0xf1) == 0x41; // it would load r8d
  if (before[0] == LOAD_EAX && *(u32 *)(before + 1) == number && !has_prefix)
    return (struct plan){before, JUMP_SIZE, 0, r->prot};
  u64 after = movable((u8 *)site + SYSCALL_SIZE);
  if (!after || may_be_jumped_to(site + SYSCALL_SIZE, r)) return (struct plan){0};
  return (struct plan){(u8 *)site, 0, after, r->prot};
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
  u8 *shortcut = plan.patch ? allocate_near(site) : NULL;
  if (!shortcut || !protect_code(shortcut, SHORTCUT_SIZE, PROT_RWX) || !protect_code(plan.patch, JUMP_SIZE, PROT_RWX)) return;
  write_shortcut(shortcut, site + SYSCALL_SIZE, &plan, handler);
  put_jump(plan.patch, (u64)shortcut);
  protect_code(plan.patch, JUMP_SIZE, plan.prot);
  protect_code(shortcut, SHORTCUT_SIZE, PROT_READ | PROT_EXEC);
}
