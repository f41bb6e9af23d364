// What all sockets have in common, and those of a pair, which lead only to each other. network.h has the others.
#pragma once
#include "events.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <linux/netlink.h>

enum { NO_RECEIVING = 1, NO_SENDING = 2, NO_TRAFFIC = NO_RECEIVING | NO_SENDING }; // after a shutdown
enum direction_of_traffic { RECEIVING, SENDING };

struct address {
  u32 size; // 0 if there is none
  union {
    sa_family_t family;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
    struct sockaddr_un local;
    struct sockaddr_nl link;
  };
};

struct socket {
  struct file file;
  u32 domain, type, serial;
  struct socket *peer; // NULL once that is closed
  bool connected;      // it stays so until a datagram is refused
  u32 shut;
  i32 error; // that the next call reports
  struct queue received;
  u32 unread_cost; // of what it has sent, and its peer still holds
  // Options, by direction:
  u32 buffer_size[2];
  u64 timeout[2];
  u64 switches; // a bit for each option that is only on or off, by its number
};

enum { HAS_DATA = READABLE | POLLPRI | POLLRDBAND, HAS_ROOM = WRITABLE | POLLWRBAND };
static inline bool is_roomy(const struct socket *s) { return s->unread_cost <= s->buffer_size[SENDING] / 4; }

// What a call of the families of send and recv asks for, beside its buffers.
struct message {
  const struct transfer *transfer;
  u32 flags;
  const struct address *to; // or NULL
  bool truncated;           // is set on receiving
};

// socket.c
extern const struct file_ops pair_ops;
// A server's first process may ask for SIGIO from the worker that it is about to start. Only the worker runs on, so none comes.
static inline bool leads_to_worker(const struct file *f) { return f->ops == &pair_ops && starting_up && setup.channel.socket; }
struct socket *new_socket(u64 size, const struct file_ops *ops, u32 domain, u32 type, u32 flags); // it starts a block of that size
void join_sockets(struct socket *a, struct socket *b);
i64 send_message(struct socket *s, const struct message *m);
i64 receive_message(struct socket *s, struct message *m);
void shut_down(struct socket *s, u32 directions);
i64 take_error(struct socket *s);
i64 socket_read(struct file *f, const struct transfer *t);
i64 socket_ready(struct file *f, u16 events);
i64 socket_stat(struct file *f, struct stat *s);
i64 socket_ioctl(struct file *f, const struct call *c);
i64 socket_lend(struct file *f, enum effect effect, u64 number);

// socket_options.c, socket_calls.c, messages.c
syscall_fn sys_getsockopt, sys_setsockopt;
syscall_fn sys_socket, sys_socketpair, sys_shutdown, sys_getsockname, sys_getpeername;
syscall_fn sys_bind, sys_listen, sys_accept, sys_accept4, sys_connect;
syscall_fn sys_sendto, sys_recvfrom, sys_sendmsg, sys_recvmsg, sys_sendmmsg, sys_recvmmsg;
