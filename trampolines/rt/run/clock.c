// A clock that tells every run the same story, for campaigns that must repeat.
// Programs read the time through the vDSO, with no system call, so that is patched.
#include "run.h"

#include <elf.h>
#include <sys/time.h>

enum { EPOCH = 1700000000, STEP_MICROS = 100, MICROS_PER_SECOND = 1000000 };

static const struct run *timed;
static u64 micros;

void reset_clock(const struct run *r) {
  timed = r;
  micros = 0;
}

static u64 tick(void) {
  micros += STEP_MICROS;
  return (u64)EPOCH * MICROS_PER_SECOND + timed->slept * 1000UL + micros;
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

static const struct {
  const char *name;
  void *function;
} replacements[] = {
    {"__vdso_clock_gettime", fixed_gettime},
    {"__vdso_gettimeofday", fixed_timeofday},
    {"__vdso_time", fixed_time},
};

static void redirect(const char *name, void *code) {
  struct __attribute__((packed)) {
    u8 load_rax[2];
    void *to;
    u8 jump_rax[2];
  } jump = {{0x48, 0xb8}, NULL, {0xff, 0xe0}};
  for (u64 i = 0; i < LENGTH(replacements); i++)
    if (same_text(name, replacements[i].name)) jump.to = replacements[i].function;
  if (jump.to) copy(code, &jump, sizeof jump);
}

void fix_clock(void) {
  u8 *vdso = (u8 *)auxiliary_value(AT_SYSINFO_EHDR);
  if (!vdso) return;
  const Elf64_Ehdr *file = (const void *)vdso;
  const Elf64_Shdr *sections = (const void *)(vdso + file->e_shoff);
  u64 size = page_up(file->e_shoff + file->e_shnum * sizeof *sections);
  if (failed(sys(mprotect, vdso, size, PROT_RWX))) return;
  for (const Elf64_Shdr *s = sections; s < sections + file->e_shnum; s++) {
    if (s->sh_type != SHT_DYNSYM) continue;
    const Elf64_Sym *symbols = (const void *)(vdso + s->sh_offset);
    const char *names = (const char *)vdso + sections[s->sh_link].sh_offset;
    for (u64 i = 0; i < s->sh_size / sizeof *symbols; i++) redirect(names + symbols[i].st_name, vdso + symbols[i].st_value);
  }
  sys(mprotect, vdso, size, PROT_READ | PROT_EXEC);
}
