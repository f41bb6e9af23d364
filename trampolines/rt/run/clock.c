// Programs read the time through the vDSO, with no system call, so that is patched. The snapshot has its own clock.
// The one here tells every forked run the same story, for campaigns that must repeat.
#include "clock.h"

#include <elf.h>
#include <sys/time.h>

enum { STEP_MICROS = 100, MICROS_PER_SECOND = 1000000 };

static const struct run *timed;
static u64 micros;

void reset_clock(const struct run *r) {
  timed = r;
  micros = 0;
}

static u64 tick(void) {
  micros += STEP_MICROS;
  return FIXED_EPOCH * MICROS_PER_SECOND + timed->slept * 1000UL + micros;
}

static int fixed_gettime(int clock, struct timespec *time) {
  (void)clock;
  *time = timespec_of(tick() * 1000);
  return 0;
}

static int fixed_timeofday(struct timeval *time) {
  u64 now = tick();
  if (time) *time = (struct timeval){now / MICROS_PER_SECOND, now % MICROS_PER_SECOND};
  return 0;
}

static time_t fixed_time(time_t *time) {
  time_t now = tick() / MICROS_PER_SECOND;
  if (time) *time = now;
  return now;
}

static void *replacement_of(const char *name, const struct clock_functions *to) {
  if (same_text(name, "__vdso_clock_gettime")) return to->clock_gettime;
  if (same_text(name, "__vdso_gettimeofday")) return to->gettimeofday;
  return same_text(name, "__vdso_time") ? to->time : NULL;
}

// A kernel may seal the vDSO against mprotect. It can then still be written as a debugger would.
static bool write_code(void *code, const void *bytes, u64 size) {
  i64 memory = sys(open, "/proc/self/mem", O_WRONLY);
  i64 written = failed(memory) ? memory : sys(pwrite64, memory, bytes, size, code);
  if (!failed(memory)) sys(close, memory);
  return written == (i64)size;
}

static bool redirect(void *code, void *to, bool is_writable) {
  struct __attribute__((packed)) {
    u8 load_rax[2];
    void *to;
    u8 jump_rax[2];
  } jump = {{0x48, 0xb8}, to, {0xff, 0xe0}};
  if (!is_writable) return write_code(code, &jump, sizeof jump);
  copy(code, &jump, sizeof jump);
  return true;
}

bool redirect_clocks(const struct clock_functions *to) {
  u8 *vdso = (u8 *)auxiliary_value(AT_SYSINFO_EHDR);
  if (!vdso) return true;
  const Elf64_Ehdr *file = (const void *)vdso;
  const Elf64_Shdr *sections = (const void *)(vdso + file->e_shoff);
  u64 size = page_up(file->e_shoff + file->e_shnum * sizeof *sections);
  bool is_writable = !failed(sys(mprotect, vdso, size, PROT_RWX)), is_whole = true;
  for (const Elf64_Shdr *s = sections; s < sections + file->e_shnum; s++) {
    if (s->sh_type != SHT_DYNSYM) continue;
    const Elf64_Sym *symbols = (const void *)(vdso + s->sh_offset);
    const char *names = (const char *)vdso + sections[s->sh_link].sh_offset;
    for (u64 i = 0; i < s->sh_size / sizeof *symbols; i++) {
      void *replacement = replacement_of(names + symbols[i].st_name, to);
      if (replacement) is_whole &= redirect(vdso + symbols[i].st_value, replacement, is_writable);
    }
  }
  sys(mprotect, vdso, size, PROT_READ | PROT_EXEC);
  return is_whole;
}

void fix_clock(void) { redirect_clocks(&(struct clock_functions){fixed_gettime, fixed_timeofday, fixed_time}); }
