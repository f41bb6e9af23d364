// Pipes, the files that tell of events, and the calls that wait for them. socket.h has sockets.
#pragma once
#include "file.h"
#include "ring.h"
#include "wait.h"

#include <poll.h>

enum { READABLE = POLLIN | POLLRDNORM, WRITABLE = POLLOUT | POLLWRNORM, ALWAYS_POLLED = POLLERR | POLLHUP };

// pool.c
// Memory of the arena that can be used again within a run, as a program may open and close files without end.
void *take_block(u64 size); // zeroed
void *take_raw_block(u64 size);
void return_block(void *block, u64 size);

// queue.c
// Bytes on their way, in the pieces that Linux would keep them in.
struct piece {
  struct piece *next;
  u8 *bytes;
  u32 start, end, room;
};

struct queue {
  struct piece *first, *last;
  u32 count, size; // of pieces, and of bytes
};

// These two take bytes from a transfer, from its byte at on. If they meet a fault they add none, and return false.
bool add_piece(struct queue *q, const struct transfer *t, u64 at, u32 size, u32 room);
bool extend_last_piece(struct queue *q, const struct transfer *t, u32 size);
bool consume(struct queue *q, u32 size); // of the first piece; says whether that is gone
void clear_queue(struct queue *q);
static inline u32 size_of(const struct piece *p) { return p->end - p->start; }

// model.c
// One real file of each kind answers what depends only on the version of Linux.
enum model { PIPE_MODEL, SOCKET_MODEL, ANONYMOUS_MODEL };
i64 model_of(enum model kind);
void stat_like(enum model kind, u32 serial, struct stat *s); // serial tells the inodes of one kind apart
u32 next_serial(void);
i64 lend_model(enum model kind, enum effect effect, u64 number);

// anonymous.c
// What eventfd, timerfd, signalfd, inotify and epoll have in common. Such a file is the start of a larger block.
enum { CREATION_FLAGS = O_CLOEXEC | O_NONBLOCK };
i64 open_anonymous(const struct file_ops *ops, u64 size, u32 flags); // returns the descriptor
i64 stat_anonymous(struct file *f, struct stat *s);
i64 seek_nowhere(struct file *f, i64 offset, u32 whence);
i64 refuse_ioctl(struct file *f, const struct call *c);
i64 lend_anonymous(struct file *f, enum effect effect, u64 number);
i64 check_record_transfer(const struct transfer *t, u64 least); // 0 or an error
#define ANONYMOUS_OPS \
  .notifies = true, .stat = stat_anonymous, .seek = seek_nowhere, .set_flags = keep_flags, .lend = lend_anonymous

static inline i64 would_block(const struct file *f) { return f->flags & O_NONBLOCK ? -EAGAIN : NOT_YET; }

// watch.c
struct watch_set {
  struct file file;
  struct ring watches, ready;
  u32 unprompted; // how many of its files become ready with no call on them
};

// A file's place in a set of epoll.
struct watch {
  struct watch_set *set;
  struct file *file;
  u32 fd, events;
  u64 data;
  u64 since; // the run's time when it joined those that may be ready
  struct ring in_set, in_ready;
  struct watch *next_of_file;
};

enum { ANY_EVENT = 0xffff };
struct watch *add_watch(struct watch_set *set, struct file *f, u32 fd);
void remove_watch(struct watch *w);
void mark_ready(struct watch *w, u64 time);
void notify_at(struct file *f, u32 events, u64 time);
// A file calls this wherever Linux would wake those who wait for it. That is what an edge is.
static inline void notify(struct file *f, u32 events) {
  if (f->watches) notify_at(f, events, run_time());
}

// pipe.c
struct pipe;
i64 open_fifo(struct pipe **home, const struct stat *s, u32 flags); // *home is NULL while the FIFO is not open
syscall_fn sys_pipe, sys_pipe2;

// piped_input.c
extern const struct file_ops piped_input_ops;
bool has_no_piped_input(const struct call *c);

// poll.c, select.c
syscall_fn sys_poll, sys_ppoll, sys_select, sys_pselect6;
bool polls_piped_input(const struct call *c);

// epoll.c, eventfd.c, timerfd.c, signalfd.c, inotify.c
syscall_fn sys_epoll_create, sys_epoll_create1, sys_epoll_ctl, sys_epoll_wait, sys_epoll_pwait, sys_epoll_pwait2;
syscall_fn sys_eventfd, sys_eventfd2, sys_timerfd_create, sys_timerfd_settime, sys_timerfd_gettime;
syscall_fn sys_signalfd, sys_signalfd4, sys_inotify_init, sys_inotify_init1, sys_inotify_add_watch, sys_inotify_rm_watch;
u64 next_single_timer_file(u64 after); // the run's time at which one that does not repeat is due

// To poll and select, unlike any other wait, a signal matters more than a timeout that is over.
static inline i64 wait_for_files(u64 span) { return is_interrupted() ? -EINTR : wait_up_to(span); }

// A fault in telling it is ignored, as in Linux.
static inline bool tells_time_left(i64 result, u64 span) { return result != NOT_YET && span && span != FOR_EVER; }

// Of a call that was given this long, whether or not it has had to wait.
static inline u64 time_left_of(u64 span) {
  wait_up_to(span);
  return time_left();
}

static inline u64 span_of_millis(i32 millis) { return millis < 0 ? FOR_EVER : (u64)millis * NANOS_PER_MILLI; }
