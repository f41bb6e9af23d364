// Follows a program that executes itself or a guest: the new image is the copy, and it is invited into the campaign.
// Where there are guests, any other program gets the invitation too, since a shell may pass it on.
//
// A forked run makes its system calls for real, so the C library's execve is patched to come here first.
#include "follow.h"

#include "../run/notices.h"

enum {
  KEPT_FD = 1021,      // the shared memory, in the process that the fuzzer started
  DISPLACED_FD = 1022, // across an exec, what the program has open as SHARED_FD
  MAX_VARIABLES = 2048,
  REACH = 1 << 30,
};

static const u8 load_number[JUMP_SIZE] = {0xb8, SYS_execve, 0, 0, 0}; // mov $SYS_execve, %eax
static char kept_path[32];
static bool following;

static bool is_file(const struct stat *file, const u8 *path) {
  struct stat other;
  return !failed(sys(stat, path, &other)) && other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

// Returns NULL for a file that is neither the copy nor the original of one of the campaign's programs.
static const char *copy_for(const char *path, const struct stat *file) {
  for (const struct program_files *p = setup.launch.programs; p < setup.launch.programs + setup.launch.program_count; p++)
    if (is_file(file, p->copy) || is_file(file, p->original)) return (const char *)p->copy;
  note(NOTICE_EXEC, 0, path);
  return NULL;
}

void restore_displaced_descriptor(void) {
  if (!failed(sys(dup2, DISPLACED_FD, SHARED_FD))) sys(close, DISPLACED_FD);
}

static bool pass_shared_memory(void) {
  i64 shared = sys(open, kept_path, O_RDWR);
  if (failed(shared) || shared == SHARED_FD) return shared == SHARED_FD;
  if (sys(fcntl, SHARED_FD, F_GETFD) == 0) sys(dup2, SHARED_FD, DISPLACED_FD); // or else the exec would close it
  sys(dup2, shared, SHARED_FD);
  sys(close, shared);
  return true;
}

// It returns if the call is to be made as the program gave it. After vfork, only the stack is this process's own.
__attribute__((used)) static void on_execve(const char *path, char **arguments, char **environment) {
  static const char invitation[] = "SIEVERW_CAMPAIGN=1";
  struct stat file;
  if (!following || failed(sys(stat, path, &file))) return;
  const char *copy = copy_for(path, &file);
  if (!copy && setup.launch.program_count == 1) return;
  u32 count = 0, kept = 0;
  while (environment && environment[count] && count <= MAX_VARIABLES) count++;
  if (count > MAX_VARIABLES || !pass_shared_memory()) return;
  const char *invited[count + 2];
  for (u32 i = 0; i < count; i++)
    if (!after_prefix(environment[i], "SIEVERW_CAMPAIGN=")) invited[kept++] = environment[i];
  invited[kept] = invitation;
  invited[kept + 1] = NULL;
  control->seen.execs += copy != NULL;
  sys(execve, copy ?: path, arguments, invited);
  control->seen.execs -= copy != NULL;
  sys(close, SHARED_FD);
  restore_displaced_descriptor();
}

// This is copied to within reach of the call, and its two last words are filled in.
extern const u8 detour[], detour_end[];
__asm__(".pushsection .rodata\n"
        "detour: lea -128(%rsp), %rsp\n"
        ".irp r, rdi, rsi, rdx, r8, r9, r10; push %\\r; .endr\n"
        "call *1f(%rip)\n"
        ".irp r, r10, r9, r8, rdx, rsi, rdi; pop %\\r; .endr\n"
        "lea 128(%rsp), %rsp\n"
        "mov $59, %eax\n"
        "jmp *2f(%rip)\n"
        "1: .quad 0\n"
        "2: .quad 0\n"
        "detour_end:\n"
        ".popsection");

// The page lies where Linux likes if that is near, as it is for a library, and else below the program.
static u8 *page_near(const struct header *program, u64 site) {
  u64 hints[] = {0, page_down(bias_of(program) + program->original) - PAGE_SIZE};
  for (u64 i = 0; i < LENGTH(hints); i++) {
    i64 page = sys(mmap, hints[i], PAGE_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (!failed(page) && (u64)page + REACH - site < 2UL * REACH) return (u8 *)page;
    sys(munmap, page, PAGE_SIZE);
  }
  return NULL;
}

static void divert(const struct header *program, u8 *site) {
  u8 *page = page_near(program, (u64)site), jump[JUMP_SIZE] = {0xe9};
  if (!page) return;
  u64 size = detour_end - detour, words[] = {(u64)on_execve, (u64)site + JUMP_SIZE};
  *(i32 *)(jump + 1) = page - site - JUMP_SIZE;
  if (overwrite(page, detour, size, PROT_READ | PROT_EXEC) &&
      overwrite(page + size - sizeof words, words, sizeof words, PROT_READ | PROT_EXEC))
    overwrite(site, jump, sizeof jump, PROT_READ | PROT_EXEC);
}

// In a copy, a nop comes between the two instructions.
static bool makes_execve(const u8 *code) {
  if (code[0] != load_number[0] || !same(code, load_number, sizeof load_number)) return false;
  const u8 *next = code + sizeof load_number;
  return is_syscall_instruction((u64)next) ||
         (next[JUMP_SIZE - 1] == SYSCALL_MARK && is_syscall_instruction((u64)next + JUMP_SIZE));
}

static void divert_within(const struct header *program, u64 start, u64 end) {
  for (u64 at = start; at + 2 * JUMP_SIZE + SYSCALL_SIZE <= end; at++)
    if (makes_execve((u8 *)at)) divert(program, (u8 *)at);
}

// A sanitizer's execve comes before the real one, so every definition is tried.
static void divert_wrappers(const struct header *program) {
  enum { WRAPPER_SIZE = 32 };
  u64 wrapper;
  const struct link_map *object = find_symbol(loaded_objects(program), "execve", &wrapper);
  if (!object) divert_within(program, bias_of(program) + program->copy, bias_of(program) + program->end); // it is static
  for (; object; object = find_symbol(object->l_next, "execve", &wrapper))
    divert_within(program, wrapper, wrapper + WRAPPER_SIZE);
}

void follow_exec(const struct header *program, i64 shared_fd) {
  following = setup.launch.follows_exec;
  if (following && !control->seen.serving) {
    sys(dup3, shared_fd, KEPT_FD, O_CLOEXEC);
    control->seen.keeper = sys(getpid);
  }
  sys(close, shared_fd);
  if (!following) return;
  write_decimal(path_in_proc(kept_path, control->seen.keeper, "fd/"), KEPT_FD);
  divert_wrappers(program);
}

void close_kept_descriptor(void) {
  if (following) sys(close, KEPT_FD);
}

void stop_following_exec(void) { following = false; }
