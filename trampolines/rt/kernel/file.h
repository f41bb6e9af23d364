// Open files. A descriptor names one, and each kind of file has its own operations.
#pragma once
#include "parts.h"

struct file {
  const struct file_ops *ops;
  u32 references;
  u32 flags; // as F_GETFL gives them
  i64 offset;
  i64 real; // a real descriptor of the same file, or -1
  struct node *node; // its place in the tree of files, if it has one
  void *state; // what its kind keeps beside this
  struct watch *watches; // by sets of epoll
  // Of a real file:
  bool inherited; // it was open before the run
  bool moved;
  struct undo *closing;
};

// A read or a write, whose buffers have been checked to lie where a program's can.
struct transfer {
  const struct call *call;
  const struct iovec *parts;
  u32 count;
  u64 size;
  i64 *offset; // the file's own, or the one that the call gave
  bool is_ours; // its buffers are this kernel's, as when one file is copied to another
};

enum { MAX_PARTS = 1024, MAX_TRANSFER = 0x7ffff000 }; // the most buffers and bytes that Linux takes in one

// A read or a write that would block changes nothing, and returns NOT_YET. One that is NULL gives EINVAL.
struct file_ops {
  bool is_input;      // what it gives depends on the input
  bool notifies;      // it tells epoll of its events
  bool is_unprompted; // they come with no call on it, so it has to be asked
  i64 (*read)(struct file *, const struct transfer *);
  i64 (*write)(struct file *, const struct transfer *);
  i64 (*seek)(struct file *, i64 offset, u32 whence); // NULL for a stream, on which pread too gives ESPIPE
  i64 (*stat)(struct file *, struct stat *);
  i64 (*ioctl)(struct file *, const struct call *);
  i64 (*set_flags)(struct file *, u32 flags);
  i64 (*command)(struct file *, const struct call *); // the rarer ones of fcntl; NULL steps aside
  i64 (*map)(struct file *, struct mapping *); // NULL gives ENODEV
  i64 (*ready)(struct file *, u16 events); // which of these poll would report
  // Returns a real descriptor on which a rarer call with this effect can be made, or steps aside.
  i64 (*lend)(struct file *, enum effect, u64 number);
  void (*flush)(struct file *); // when any descriptor of it is closed; may be NULL
  void (*close)(struct file *); // when the last one is; may be NULL
};

enum { LARGE_FILE = 0100000 }; // Linux reports O_LARGEFILE, which the C library defines as 0

static inline bool is_readable(const struct file *f) { return !(f->flags & O_PATH) && (f->flags + 1) & 1; }
static inline bool is_writable(const struct file *f) { return !(f->flags & O_PATH) && (f->flags + 1) & 2; }

// file.c
extern bool starting_up; // until the snapshot
extern u64 input_uses;   // how often some of the input has been read or mapped
struct file *new_file(const struct file_ops *ops, u32 flags, i64 real);
void *new_larger_file(u64 size, const struct file_ops *ops, u32 flags); // a zeroed block that starts with a file
void free_file(struct file *f); // one that new_file gave
u32 type_of(struct file *f);    // such as S_IFIFO
i64 keep_flags(struct file *f, u32 flags);
i64 always_ready(struct file *f, u16 events);
i64 lend_nothing(struct file *f, enum effect effect, u64 number); // for a file that only this kernel has
// These copy between a transfer's buffers, from their byte at on, and ours. They return how much they could.
u64 scatter(const struct transfer *t, u64 at, const void *from, u64 size);
u64 gather(const struct transfer *t, u64 at, void *to, u64 size);
u64 readable_size(const struct transfer *t, u64 most); // how much gather could copy

// descriptors.c
extern u64 descriptor_limit;
void adopt_descriptor_limit(void);
struct file *file_of(u64 fd);
struct file *usable_file_of(u64 fd); // NULL also for O_PATH
i64 free_descriptor(u64 lowest);     // or -EMFILE
i64 free_pair(int fds[2]);           // 0 or -EMFILE
enum { MAX_DESCRIPTOR_ROOM = 1 << 15 };
u32 descriptor_room(void); // the size that Linux would have given the table
void install(u32 fd, struct file *f, bool close_on_exec);
void drop_reference(struct file *f);
i64 call_with_file(const struct call *c, struct file *held); // as if its first argument still named that
i64 real_descriptor(u64 fd, enum effect effect, u64 number); // -1 if it is not open
syscall_fn sys_close, sys_close_range, sys_dup, sys_dup2, sys_dup3, sys_fcntl;
bool fcntl_only_looks(const struct call *c);

// devices.c, real_file.c
extern const struct file_ops sink_ops, real_ops; // the sink is /dev/null
i64 open_real_file(const struct call *c, bool close_on_exec);

// forward.c
syscall_fn forward;

// io.c
syscall_fn sys_read, sys_write, sys_pread64, sys_pwrite64, sys_readv, sys_writev, sys_preadv, sys_pwritev;
syscall_fn sys_lseek, sys_ioctl;
bool ioctl_only_looks(const struct call *c);

// survey.c
void adopt_descriptors(void);
void inherit_files(void);

// start_up.c
bool is_real_at_start(u64 number);
