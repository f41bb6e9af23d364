// The program's capabilities, under the rules of capabilities(7).
#include "identity.h"

#include <linux/securebits.h>
#include <sys/prctl.h>

typedef struct __user_cap_data_struct halves[2];

// Returns how many halves the call is about, or an error. An unknown version is answered with the one to use.
static i64 read_header(const struct call *c) {
  struct __user_cap_header_struct header;
  if (copy_in(&header.version, c->arg[0], sizeof header.version)) return -EFAULT;
  bool is_old = header.version == _LINUX_CAPABILITY_VERSION_1;
  if (!is_old && header.version != _LINUX_CAPABILITY_VERSION_2 && header.version != _LINUX_CAPABILITY_VERSION_3) {
    header.version = _LINUX_CAPABILITY_VERSION_3;
    return copy_out(c->arg[0], &header.version, sizeof header.version) ?: -EINVAL;
  }
  if (copy_in(&header, c->arg[0], sizeof header)) return -EFAULT;
  if (header.pid && (u32)header.pid != process_id) step_aside(REASON_SYSCALL, c->number);
  return is_old ? 1 : 2;
}

i64 sys_capget(const struct call *c) {
  i64 count = read_header(c);
  if (!c->arg[1]) return count == -EFAULT ? count : 0; // it only asks for the version
  if (failed(count)) return count;
  halves sets = {
      {identity.effective, identity.permitted, identity.inheritable},
      {identity.effective >> 32, identity.permitted >> 32, identity.inheritable >> 32},
  };
  return copy_out(c->arg[1], sets, count * sizeof *sets);
}

// Those that the real kernel has.
static u64 known_capabilities(void) {
  static u64 known;
  if (known) return known;
  for (u64 i = 0; i < 64 && !failed(sys(prctl, PR_CAPBSET_READ, i)); i++) known |= 1UL << i;
  return known;
}

static u64 joined(u32 low, u32 high) { return ((u64)high << 32 | low) & known_capabilities(); }

i64 sys_capset(const struct call *c) {
  halves sets = {0};
  i64 count = read_header(c);
  if (failed(count)) return count;
  if (copy_in(sets, c->arg[1], count * sizeof *sets)) return -EFAULT;
  u64 effective = joined(sets[0].effective, sets[1].effective);
  u64 permitted = joined(sets[0].permitted, sets[1].permitted);
  u64 inheritable = joined(sets[0].inheritable, sets[1].inheritable);
  u64 may_inherit = identity.bounding & (has_capability(CAP_SETPCAP) ? ~0UL : identity.permitted);
  if (inheritable & ~(identity.inheritable | may_inherit) || permitted & ~identity.permitted || effective & ~permitted)
    return -EPERM;
  identity.changed |= effective != identity.effective;
  identity.effective = effective;
  identity.permitted = permitted;
  identity.inheritable = inheritable;
  return 0;
}

static bool is_known(u64 capability) { return capability < 64 && known_capabilities() >> capability & 1; }

static i64 drop_from_bounding_set(u64 capability) {
  if (!has_capability(CAP_SETPCAP)) return -EPERM;
  if (!is_known(capability)) return -EINVAL;
  identity.bounding &= ~(1UL << capability);
  return 0;
}

static i64 keep_capabilities(u64 wanted) {
  if (wanted > 1) return -EINVAL;
  if (identity.secure_bits & SECBIT_KEEP_CAPS_LOCKED) return -EPERM;
  identity.secure_bits = (identity.secure_bits & ~SECBIT_KEEP_CAPS) | (wanted ? SECBIT_KEEP_CAPS : 0);
  return 0;
}

// Each lock is the bit above the one that it locks.
static i64 set_secure_bits(u64 bits) {
  enum { CLASSIC = 0xff, LOCKS = 0xaa }; // later bits depend on the kernel's version
  if (bits & ~CLASSIC) step_aside(REASON_SYSCALL, SYS_prctl);
  u32 locks = identity.secure_bits & LOCKS;
  if (!has_capability(CAP_SETPCAP) || (locks | locks >> 1) & (identity.secure_bits ^ bits)) return -EPERM;
  identity.secure_bits = bits;
  return 0;
}

i64 prctl_capabilities(const struct call *c) {
  u64 value = c->arg[1];
  switch ((u32)c->arg[0]) {
  case PR_CAPBSET_READ: return is_known(value) ? (i64)(identity.bounding >> value & 1) : -EINVAL;
  case PR_CAPBSET_DROP: return drop_from_bounding_set(value);
  case PR_GET_KEEPCAPS: return (identity.secure_bits & SECBIT_KEEP_CAPS) != 0;
  case PR_SET_KEEPCAPS: return keep_capabilities(value);
  case PR_GET_SECUREBITS: return identity.secure_bits;
  case PR_SET_SECUREBITS: return set_secure_bits(value);
  }
  // What is left is the ambient set, which stays as it is only while it is not raised.
  bool only_asks = value == PR_CAP_AMBIENT_IS_SET;
  bool lowers = value == PR_CAP_AMBIENT_LOWER || value == PR_CAP_AMBIENT_CLEAR_ALL;
  if (!only_asks && !lowers) step_aside(REASON_SYSCALL, c->number);
  return pass(c);
}
