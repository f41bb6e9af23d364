// Who the program believes that it is. The real process stays the campaign's user, who could not be regained.
#pragma once
#include "parts.h"

#include <linux/capability.h>

struct ids {
  u32 real, effective, saved, file;
};

extern struct identity {
  struct ids user, group;
  const u32 *groups; // in order
  u32 group_count, secure_bits;
  u64 effective, permitted, inheritable, bounding; // capabilities
  bool changed;                                    // it may differ from the real process's
} identity;

// identity.c
void adopt_identity(void);
bool is_in_group(u32 group);
static inline bool has_capability(int capability) { return identity.effective >> capability & 1; }
syscall_fn sys_getuid, sys_geteuid, sys_getgid, sys_getegid, sys_getresuid, sys_getresgid, sys_getgroups;
syscall_fn sys_setuid, sys_setreuid, sys_setresuid, sys_setfsuid, sys_setgid, sys_setregid, sys_setresgid, sys_setfsgid;
syscall_fn sys_setgroups;

// capabilities.c
syscall_fn sys_capget, sys_capset, prctl_capabilities;

// id_maps.c
enum id_kind { USER_ID, GROUP_ID };
bool id_exists(enum id_kind kind, u32 id);
bool groups_may_be_set(void);
