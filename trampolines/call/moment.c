// Sees when a program has started: it turns to its input, waits, or exits. Each of those functions has a stand-in here.
#include "call.h"

enum sign { ALWAYS, ON_DESCRIPTOR_0, ON_STDIN, ON_PATH_1, ON_PATH_2 };

struct watched {
  void *real;
  const char *name;
  u64 sign;
};

static bool is_input_path(u64 text) { return text && !strcmp((const char *)text, input_path); }

static bool shows_start(enum sign sign, const u64 *arguments) {
  enum { MOST_BEFORE_STREAM = 5 };
  switch (sign) {
  case ALWAYS: return true;
  case ON_DESCRIPTOR_0: return (u32)arguments[0] == 0;
  case ON_PATH_1: return is_input_path(arguments[0]);
  case ON_PATH_2: return is_input_path(arguments[1]);
  case ON_STDIN: break;
  }
  for (u32 i = 0; i < MOST_BEFORE_STREAM; i++)
    if (arguments[i] == (u64)stdin) return true;
  return false;
}

// Returns the real function, unless the moment has come.
__attribute__((used)) static void *on_watched(struct watched *w, const u64 *arguments) {
  if (is_due && shows_start(w->sign, arguments)) make_calls();
  if (!w->real) w->real = dlsym(RTLD_NEXT, w->name);
  return w->real;
}

// It jumps on with every argument as it was. r11 holds the struct watched.
__asm__(".pushsection .text\n"
        "watch: .cfi_startproc\n"
        ".irp r, rax, r9, r8, rcx, rdx, rsi, rdi; push %\\r; .cfi_adjust_cfa_offset 8; .endr\n"
        "mov %r11, %rdi; mov %rsp, %rsi\n"
        "call on_watched\n"
        "mov %rax, %r11\n"
        ".irp r, rdi, rsi, rdx, rcx, r8, r9, rax; pop %\\r; .cfi_adjust_cfa_offset -8; .endr\n"
        "jmp *%r11; .cfi_endproc\n"
        ".macro watched sign, names:vararg\n"
        ".irp name, \\names\n"
        "  .globl \\name; .type \\name, @function\n"
        "  \\name: lea 1f(%rip), %r11; jmp watch\n"
        "  .pushsection .data; .balign 8; 1: .quad 0, 2f, \\sign; 2: .asciz \"\\name\"; .popsection\n"
        ".endr\n"
        ".endm\n"
        // In the order of enum sign:
        "watched 0, exit, getchar, getchar_unlocked, scanf, __isoc99_scanf, __isoc23_scanf, pause, sigsuspend, sigwait, sleep\n"
        "watched 0, accept, accept4, recvfrom, recvmsg, poll, ppoll, select, pselect, epoll_wait, epoll_pwait\n"
        "watched 1, read, readv, __read_chk\n"
        "watched 2, fread, fread_unlocked, __fread_chk, fgets, fgets_unlocked, __fgets_chk, getline, getdelim, __getdelim\n"
        "watched 2, getc, fgetc, _IO_getc, getc_unlocked, __uflow, fscanf, __isoc99_fscanf, __isoc23_fscanf\n"
        "watched 3, open, open64, __open_2, __open64_2, fopen, fopen64\n"
        "watched 4, openat, openat64\n"
        ".popsection");
