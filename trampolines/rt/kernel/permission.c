// Says what the program may do to a file. For a real file the real kernel is asked, and its answer is kept.
#include "identity.h"
#include "node.h"

bool is_owner(const struct node *n) { return n->stat.st_uid == identity.user.file || has_capability(CAP_FOWNER); }

static u32 granted_by_mode(const struct stat *s) {
  enum { ALL = R_OK | W_OK | X_OK, OWNER_SHIFT = 6, GROUP_SHIFT = 3 };
  if (s->st_uid == identity.user.file) return s->st_mode >> OWNER_SHIFT & ALL;
  return is_in_group(s->st_gid) ? s->st_mode >> GROUP_SHIFT & ALL : s->st_mode & ALL;
}

static bool is_granted(const struct node *n, u32 access) {
  if (!(access & ~granted_by_mode(&n->stat))) return true;
  bool can_execute = is_folder(n) || n->stat.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH);
  if (has_capability(CAP_DAC_OVERRIDE) && (can_execute || !(access & X_OK))) return true;
  return has_capability(CAP_DAC_READ_SEARCH) && !(access & (is_folder(n) ? W_OK : W_OK | X_OK));
}

i64 refusal(struct node *n, u32 access) {
  if (!access || is_link(n)) return 0;
  if ((!n->disk || identity.changed) && !is_granted(n, access)) return -EACCES;
  if (n->disk) return disk_refusal(n->disk, access);
  return access & X_OK && is_regular(n) && n->model->mount->statfs.f_flags & ST_NOEXEC ? -EACCES : 0;
}

i64 real_refusal(struct node *n, u32 access) {
  if (identity.user.real != identity.user.file || identity.group.real != identity.group.file)
    step_aside(REASON_SYSCALL, SYS_access); // the folders on the way would have to be checked as that user too
  return refusal(n, access);
}

i64 write_refusal(struct node *n) { return refusal(n, W_OK) ?: (n->is_allowed ? 0 : -EACCES); }
