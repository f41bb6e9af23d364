// Notes what a call wrote to memory. What differs from one process to the next is wiped, so that no later step reads it.
#include "interpreter.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

static uint64_t hash(uint64_t sum, const volatile uint8_t *bytes, uint64_t size) {
  enum { MULTIPLIER = 1000003 };
  for (uint64_t i = 0; i < size; i++) sum = sum * MULTIPLIER + bytes[i] + 1;
  return sum;
}

// The details are the first bytes, and a hash of all.
void note_bytes(struct record *r, const volatile uint8_t *bytes, uint64_t size) {
  r->details[1] = hash(r->details[1], bytes, size);
  for (uint64_t i = 0; i < size && i < sizeof(uint64_t); i++) r->details[0] = r->details[0] << 8 | bytes[i];
}

static void note_vectors(struct record *r, const struct iovec *vector) {
  for (uint64_t left = r->result; left; vector++) {
    uint64_t size = vector->iov_len < left ? vector->iov_len : left;
    note_bytes(r, vector->iov_base, size);
    left -= size;
  }
}

// The details are the words. One that is the value of a symbol becomes the symbol's number, negated.
// A set of signals may happen to equal the process id, as 512 does for SIGUSR1.
static void note_structure(struct record *r, uint32_t call, uint8_t *bytes, uint64_t size) {
  bool has_signals = call == SYS_rt_sigpending || call == SYS_rt_sigprocmask || call == SYS_rt_sigaction;
  for (uint64_t i = 0; i < DETAILS && i * sizeof(uint64_t) < size; i++) {
    uint64_t *word = &r->details[i], left = size - i * sizeof *word, width = left < sizeof *word ? left : sizeof *word;
    memcpy(word, bytes + i * sizeof *word, width);
    for (int symbol = has_signals ? HANDLER : PROCESS_ID; symbol < SYMBOLS; symbol++)
      if (*word == symbols[symbol] && width == sizeof *word) *word = -symbol;
    memcpy(bytes + i * sizeof *word, word, width);
  }
}

// Numbers the files in the order in which they are first seen. A file that the program makes may or may not
// get the inode of one that it removed. Those are all made executable, by which they are known and left out.
static uint64_t identity(uint64_t device, uint64_t inode, uint64_t mode) {
  static struct {
    uint64_t device, inode;
  } seen[MAX_STEPS];
  static uint64_t count;
  if (mode & S_IXUSR) return 0;
  for (uint64_t i = 0; i < count; i++)
    if (seen[i].device == device && seen[i].inode == inode) return i + 1;
  seen[count].device = device;
  seen[count].inode = inode;
  return ++count;
}

static void note_stat(struct record *r, void *bytes) {
  struct stat s;
  memcpy(&s, bytes, sizeof s);
  memset(bytes, 0, sizeof s);
  uint64_t details[DETAILS] = {
      s.st_mode, s.st_size, s.st_nlink, s.st_rdev, s.st_blksize, identity(s.st_dev, s.st_ino, s.st_mode),
  };
  memcpy(r->details, details, sizeof details);
}

static void note_statx(struct record *r, void *bytes) {
  struct statx s;
  memcpy(&s, bytes, sizeof s);
  memset(bytes, 0, sizeof s);
  uint64_t details[DETAILS] = {
      s.stx_mode,    s.stx_size,
      s.stx_nlink,   makedev(s.stx_rdev_major, s.stx_rdev_minor),
      s.stx_blksize, identity(makedev(s.stx_dev_major, s.stx_dev_minor), s.stx_ino, s.stx_mode),
  };
  memcpy(r->details, details, sizeof details);
}

// The details are the number of entries, and a sum over their names and types that is the same in any order.
static void note_entries(struct record *r, uint8_t *bytes) {
  for (int64_t at = 0; at < r->result;) {
    const struct dirent64 *entry = (void *)(bytes + at);
    r->details[0]++;
    r->details[1] += hash(entry->d_type, (const uint8_t *)entry->d_name, strlen(entry->d_name));
    at += entry->d_reclen;
  }
  memset(bytes, 0, r->result);
}

// The details are the interval, and roughly the seconds that are left. A timeval and a timespec are both two words.
static void note_timer(struct record *r, void *bytes) {
  enum { ROUGHLY = 100 };
  uint64_t words[4];
  memcpy(words, bytes, sizeof words);
  memset(bytes, 0, sizeof words);
  uint64_t details[DETAILS] = {words[0], words[1], (words[2] + ROUGHLY / 2) / ROUGHLY, words[2] || words[3]};
  memcpy(r->details, details, sizeof details);
}

// A timer's id and its overruns lie where the sender's ids do.
static void note_signal(struct record *r, void *bytes) {
  siginfo_t info;
  memcpy(&info, bytes, sizeof info);
  memset(bytes, 0, sizeof info);
  int64_t sender = (uint64_t)info.si_pid == symbols[PROCESS_ID] ? -PROCESS_ID : info.si_pid;
  uint64_t details[DETAILS] = {info.si_signo, info.si_errno, info.si_code, sender, info.si_uid, (uint64_t)info.si_ptr};
  memcpy(r->details, details, sizeof details);
}

void note_output(struct record *r, const struct step *s, const uint64_t *args) {
  void *output = (void *)args[s->output_arg];
  if (!output) return;
  switch (s->output) {
  case BYTES: note_bytes(r, output, r->result); break;
  case VECTORS: note_vectors(r, output); break;
  case STRUCTURE: note_structure(r, s->number, output, s->args[s->output_arg].extent); break;
  case STAT: note_stat(r, output); break;
  case STATX: note_statx(r, output); break;
  case ENTRIES: note_entries(r, output); break;
  case TIMER: note_timer(r, output); break;
  case SIGNAL: note_signal(r, output); break;
  case CHANGING: memset(output, 0, s->args[s->output_arg].extent); break;
  }
}

// The kernel does not say how much of a structure it wrote before it met a bad page. The program ends there.
bool left_unspecified(const struct record *r, const struct step *s, const uint64_t *args) {
  const struct operand *output = &s->args[s->output_arg];
  bool straddles = output->kind == ADDRESS && args[s->output_arg] % PAGE + output->extent > PAGE;
  return straddles && s->output >= STRUCTURE && r->result == -EFAULT;
}
