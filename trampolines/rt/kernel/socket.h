// Sockets that lead nowhere but to each other.
#pragma once
#include "events.h"

#include <sys/socket.h>

enum { NO_RECEIVING = 1, NO_SENDING = 2, NO_TRAFFIC = NO_RECEIVING | NO_SENDING }; // after a shutdown
enum direction_of_traffic { RECEIVING, SENDING };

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
  bool truncated; // is set on receiving
};

// socket.c
struct socket *new_socket(u32 domain, u32 type, u32 flags);
void join_sockets(struct socket *a, struct socket *b);
i64 find_socket(u64 fd, u64 number, struct socket **s); // 0 or an error
i64 send_message(struct socket *s, const struct message *m);
i64 receive_message(struct socket *s, struct message *m);
void shut_down(struct socket *s, u32 directions);
i64 take_error(struct socket *s);

// socket_calls.c, socket_options.c
syscall_fn sys_socket, sys_socketpair, sys_shutdown, sys_getsockname, sys_getpeername;
syscall_fn sys_sendto, sys_recvfrom, sys_sendmsg, sys_recvmsg, sys_getsockopt, sys_setsockopt;
