// The snapshot executor. The program runs until it first touches its input.
// From then on each run starts at that system call, in the same process.
#pragma once
#include "../kernel/kernel.h"

// switch.S
_Noreturn void on_own_stack(void (*function)(void));
_Noreturn void resume_program(struct call *c);

// pages.c
struct region {
  u64 start, end;
  struct page *pages;
  u8 prot;
  bool fresh; // all zero at the snapshot, and inaccessible until it is touched
  bool file;
};
struct region *add_region(u64 start, u64 end, u8 prot, bool fresh);
struct region *region_of(u64 addr);
void protect_regions(bool (*is_allocated)(u64 addr));
bool pages_fault(u64 addr, u8 access);
void touch(u64 addr, u64 size, u8 access);
void set_protection(u64 start, u64 end, u8 prot);
bool protection_changed(void);
void wipe(u64 start, u64 end);
void restore_pages(void);

// memory.c
void save_memory(void);
void restore_memory(void);

// shortcut.c
void reserve_shortcuts(void);
u64 add_shortcut(u64 site, u64 number, void (*handler)(void));

// snapshot.c
extern bool snapshot_taken;
void prepare_snapshot(void);
void serve_syscall(struct call *c);
void moved_resume(u64 from, u64 to);
enum { TICK = 64 }; // the signal of the timer
void count_tick(u64 pc);

// enter.S
void enter_syscall(void);

// traps.c
void start_snapshot_process(void);
