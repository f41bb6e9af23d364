// The program's users and groups, under the rules of credentials(7).
#include "identity.h"

#include "../run/notices.h"
#include "file.h"

#include <linux/securebits.h>
#include <sys/prctl.h>

enum { ROOT = 0, MAX_GROUPS = 65536, MOST_SORTED = 1024 };
#define KEPT ((u32)-1) // an argument that leaves its id as it is

// Those that go with the user for files.
#define FILE_CAPABILITIES                                                                                               \
  (1UL << CAP_CHOWN | 1UL << CAP_DAC_OVERRIDE | 1UL << CAP_DAC_READ_SEARCH | 1UL << CAP_FOWNER | 1UL << CAP_FSETID | \
   1UL << CAP_LINUX_IMMUTABLE | 1UL << CAP_MKNOD | 1UL << CAP_MAC_OVERRIDE)

RESTORED struct identity identity;

static void adopt_capabilities(void) {
  struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  struct __user_cap_data_struct halves[2] = {0};
  sys(capget, &header, halves);
  identity.effective = (u64)halves[1].effective << 32 | halves[0].effective;
  identity.permitted = (u64)halves[1].permitted << 32 | halves[0].permitted;
  identity.inheritable = (u64)halves[1].inheritable << 32 | halves[0].inheritable;
  identity.secure_bits = sys(prctl, PR_GET_SECUREBITS);
  for (u64 i = 0; i < 64; i++) identity.bounding |= (u64)(sys(prctl, PR_CAPBSET_READ, i) == 1) << i;
}

void adopt_identity(void) {
  sys(getresuid, &identity.user.real, &identity.user.effective, &identity.user.saved);
  sys(getresgid, &identity.group.real, &identity.group.effective, &identity.group.saved);
  identity.user.file = sys(setfsuid, KEPT);
  identity.group.file = sys(setfsgid, KEPT);
  static u32 first_groups[MAX_GROUPS];
  identity.group_count = sys(getgroups, MAX_GROUPS, first_groups);
  identity.groups = first_groups;
  adopt_capabilities();
}

bool is_in_group(u32 group) {
  for (u32 i = 0; i < identity.group_count; i++)
    if (identity.groups[i] == group) return true;
  return group == identity.group.file;
}

static struct ids *ids_of(enum id_kind kind) { return kind == USER_ID ? &identity.user : &identity.group; }
static bool may_take_any(enum id_kind kind) { return has_capability(kind == USER_ID ? CAP_SETUID : CAP_SETGID); }
static bool holds(struct ids ids, u32 id) { return id == ids.real || id == ids.effective || id == ids.saved; }
static bool is_valid(enum id_kind kind, u32 id) { return id == KEPT || id_exists(kind, id); }
static u32 given_or(u32 id, u32 old) { return id == KEPT ? old : id; }
static bool capabilities_follow_user(void) { return !(identity.secure_bits & SECBIT_NO_SETUID_FIXUP); }

static void follow_user(struct ids old, struct ids new) {
  if (holds(old, ROOT) && !holds(new, ROOT) && !(identity.secure_bits & SECBIT_KEEP_CAPS))
    identity.permitted = identity.effective = 0;
  if (old.effective == ROOT && new.effective != ROOT) identity.effective = 0;
  if (old.effective != ROOT && new.effective == ROOT) identity.effective = identity.permitted;
}

static i64 become(enum id_kind kind, struct ids new) {
  struct ids *ids = ids_of(kind);
  new.file = new.effective;
  if (kind == USER_ID && capabilities_follow_user()) follow_user(*ids, new);
  if (kind == USER_ID && ids->file == ROOT && new.file != ROOT && starting_up) note(NOTICE_LEFT_ROOT, 0, "");
  identity.changed |= !same(ids, &new, sizeof new);
  *ids = new;
  return 0;
}

static i64 set_id(enum id_kind kind, u32 id) {
  struct ids ids = *ids_of(kind);
  if (!id_exists(kind, id)) return -EINVAL;
  if (may_take_any(kind)) ids.real = ids.saved = id;
  else if (id != ids.real && id != ids.saved) return -EPERM;
  ids.effective = id;
  return become(kind, ids);
}

static i64 set_two_ids(enum id_kind kind, u32 real, u32 effective) {
  struct ids old = *ids_of(kind);
  struct ids new = {.real = given_or(real, old.real), .effective = given_or(effective, old.effective), .saved = old.saved};
  if (!is_valid(kind, real) || !is_valid(kind, effective)) return -EINVAL;
  bool are_own = (new.real == old.real || new.real == old.effective) && holds(old, new.effective);
  if (!are_own && !may_take_any(kind)) return -EPERM;
  if (real != KEPT || (effective != KEPT && effective != old.real)) new.saved = new.effective;
  return become(kind, new);
}

static i64 set_three_ids(enum id_kind kind, const struct call *c) {
  u32 real = c->arg[0], effective = c->arg[1], saved = c->arg[2];
  struct ids old = *ids_of(kind);
  struct ids new = {given_or(real, old.real), given_or(effective, old.effective), given_or(saved, old.saved), old.file};
  if (!is_valid(kind, real) || !is_valid(kind, effective) || !is_valid(kind, saved)) return -EINVAL;
  if (effective == KEPT && same(&old, &new, sizeof new)) return 0;
  bool are_own = holds(old, new.real) && holds(old, new.effective) && holds(old, new.saved);
  return are_own || may_take_any(kind) ? become(kind, new) : -EPERM;
}

// It returns the old id, whether it works or not.
static i64 set_file_id(enum id_kind kind, u32 id) {
  struct ids *ids = ids_of(kind);
  u32 old = ids->file;
  if (id == old || !id_exists(kind, id) || !(holds(*ids, id) || may_take_any(kind))) return old;
  ids->file = id;
  identity.changed = true;
  if (kind != USER_ID || !capabilities_follow_user()) return old;
  if (old == ROOT) identity.effective &= ~FILE_CAPABILITIES;
  if (id == ROOT) identity.effective |= identity.permitted & FILE_CAPABILITIES;
  return old;
}

static i64 get_three_ids(struct ids ids, const struct call *c) {
  const u32 values[] = {ids.real, ids.effective, ids.saved};
  for (u32 i = 0; i < LENGTH(values); i++)
    if (copy_out(c->arg[i], &values[i], sizeof values[i])) return -EFAULT;
  return 0;
}

#define UNUSED __attribute__((unused))
i64 sys_getuid(const struct call *c UNUSED) { return identity.user.real; }
i64 sys_geteuid(const struct call *c UNUSED) { return identity.user.effective; }
i64 sys_getgid(const struct call *c UNUSED) { return identity.group.real; }
i64 sys_getegid(const struct call *c UNUSED) { return identity.group.effective; }
i64 sys_getresuid(const struct call *c) { return get_three_ids(identity.user, c); }
i64 sys_getresgid(const struct call *c) { return get_three_ids(identity.group, c); }
i64 sys_setuid(const struct call *c) { return set_id(USER_ID, c->arg[0]); }
i64 sys_setgid(const struct call *c) { return set_id(GROUP_ID, c->arg[0]); }
i64 sys_setreuid(const struct call *c) { return set_two_ids(USER_ID, c->arg[0], c->arg[1]); }
i64 sys_setregid(const struct call *c) { return set_two_ids(GROUP_ID, c->arg[0], c->arg[1]); }
i64 sys_setresuid(const struct call *c) { return set_three_ids(USER_ID, c); }
i64 sys_setresgid(const struct call *c) { return set_three_ids(GROUP_ID, c); }
i64 sys_setfsuid(const struct call *c) { return set_file_id(USER_ID, c->arg[0]); }
i64 sys_setfsgid(const struct call *c) { return set_file_id(GROUP_ID, c->arg[0]); }

i64 sys_getgroups(const struct call *c) {
  i32 room = c->arg[0];
  if (room < 0 || (room && (u32)room < identity.group_count)) return -EINVAL;
  if (room && identity.group_count && copy_out(c->arg[1], identity.groups, identity.group_count * sizeof(u32))) return -EFAULT;
  return identity.group_count;
}

i64 sys_setgroups(const struct call *c) {
  u32 count = c->arg[0];
  if (!may_take_any(GROUP_ID) || !groups_may_be_set()) return -EPERM;
  if (count > MAX_GROUPS) return -EINVAL;
  if (count > MOST_SORTED) step_aside(REASON_LIMIT, c->number);
  u32 *groups = allocate_raw(count * sizeof *groups);
  for (u32 i = 0; i < count; i++) {
    u32 group, at = i;
    if (copy_in(&group, c->arg[1] + i * sizeof group, sizeof group)) return -EFAULT;
    if (!id_exists(GROUP_ID, group)) return -EINVAL;
    for (; at > 0 && groups[at - 1] > group; at--) groups[at] = groups[at - 1];
    groups[at] = group;
  }
  identity.groups = groups;
  identity.group_count = count;
  identity.changed = true;
  return 0;
}
