// A connected socket: a queue that its peer fills. The rules for errors and for ends are those of AF_UNIX.
#include "socket.h"

#include <sys/ioctl.h>

// Linux counts its own records against the sender's buffer. These sizes are near those of its recent versions.
enum { PIECE_OVERHEAD = 768, MAX_STREAM_PIECE = 32768, DATAGRAM_MARGIN = 32 };

static u32 cost_of(u32 size) { return size + PIECE_OVERHEAD; }

i64 take_error(struct socket *s) {
  i64 error = s->error;
  s->error = 0;
  return error;
}

static bool may_wait(const struct socket *s, const struct message *m) {
  return !(m->flags & MSG_DONTWAIT) && !(s->file.flags & O_NONBLOCK);
}

static i64 wait_for_peer(const struct socket *s, const struct message *m, enum direction_of_traffic direction) {
  if (!may_wait(s, m)) return -EAGAIN;
  if (!s->timeout[direction]) return NOT_YET;
  return wait_up_to(s->timeout[direction]) ?: -EAGAIN;
}

// Takes bytes off the first piece that a socket has received.
static void take_bytes(struct socket *s, u32 size) {
  u32 cost = cost_of(s->received.first->room);
  if (!consume(&s->received, size) || !s->peer) return;
  s->peer->unread_cost -= cost;
  if (is_roomy(s->peer)) notify(&s->peer->file, HAS_ROOM);
}

static void drop_received(struct socket *s) {
  while (s->received.first) take_bytes(s, size_of(s->received.first));
}

static i64 deliver_piece(struct socket *s, const struct transfer *t, u64 at, u32 size) {
  if (!add_piece(&s->peer->received, t, at, size, size)) return -EFAULT;
  s->unread_cost += cost_of(size);
  notify(&s->peer->file, HAS_DATA);
  return 0;
}

// Returns why it stopped: 0 or an error.
static i64 send_pieces(struct socket *s, const struct message *m, u64 *done) {
  const struct transfer *t = m->transfer;
  if (s->shut & NO_SENDING) {
    if (!*done && !(m->flags & MSG_NOSIGNAL)) raise_signal(SIGPIPE);
    return -EPIPE;
  }
  while (*done < t->size) {
    if (s->unread_cost >= s->buffer_size[SENDING]) return wait_for_peer(s, m, SENDING);
    u32 size = MIN(t->size - *done, MIN(s->buffer_size[SENDING] / 2, MAX_STREAM_PIECE));
    i64 error = deliver_piece(s, t, *done, size);
    if (error) return error;
    *done += size;
  }
  return 0;
}

// Only now does the socket learn that its peer has gone, and it forgets all that came from there.
static i64 refuse_datagram(struct socket *s) {
  s->connected = false;
  drop_received(s);
  return -ECONNREFUSED;
}

static i64 send_record(struct socket *s, const struct message *m) {
  const struct transfer *t = m->transfer;
  if (s->error) return take_error(s);
  if (!s->connected) step_aside(REASON_SYSCALL, t->call->number); // which error comes first depends on the version of Linux
  if (t->size > s->buffer_size[SENDING] - DATAGRAM_MARGIN) return -EMSGSIZE;
  if (s->shut & NO_SENDING) return -EPIPE;
  if (s->unread_cost >= s->buffer_size[SENDING]) return wait_for_peer(s, m, SENDING);
  if (s->peer && !(s->peer->shut & NO_RECEIVING)) return deliver_piece(s, t, 0, t->size) ?: (i64)t->size;
  if (readable_size(t, t->size) < t->size) return -EFAULT;
  return s->peer ? -EPIPE : refuse_datagram(s);
}

i64 send_message(struct socket *s, const struct message *m) {
  if (s->type != SOCK_STREAM) return send_record(s, m);
  u64 *done = call_progress();
  i64 error = send_pieces(s, m, done);
  return error != NOT_YET && *done ? (i64)*done : error;
}

// Returns false if it met a fault.
static bool copy_stream(struct socket *s, const struct message *m, u64 *done) {
  const struct transfer *t = m->transfer;
  for (const struct piece *p = s->received.first, *next; p && *done < t->size; p = next) {
    next = p->next;
    u32 size = MIN(size_of(p), t->size - *done);
    if (scatter(t, *done, p->bytes + p->start, size) < size) return false;
    *done += size;
    if (!(m->flags & MSG_PEEK)) take_bytes(s, size);
  }
  return true;
}

static i64 receive_stream(struct socket *s, const struct message *m) {
  u64 *done = call_progress();
  bool had_data = s->received.first, wants_all = (m->flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
  if (!copy_stream(s, m, done)) return *done ? (i64)*done : -EFAULT;
  if (had_data && (!wants_all || *done == m->transfer->size)) return *done;
  i64 error = take_error(s);
  if (!error && !(s->shut & NO_RECEIVING)) error = wait_for_peer(s, m, RECEIVING);
  return error != NOT_YET && *done ? (i64)*done : error;
}

static i64 receive_record(struct socket *s, struct message *m) {
  if (s->error) return take_error(s);
  const struct piece *p = s->received.first;
  bool has_ended = s->shut & NO_RECEIVING && (s->type == SOCK_SEQPACKET || may_wait(s, m));
  if (!p) return has_ended ? 0 : wait_for_peer(s, m, RECEIVING);
  u32 whole = size_of(p), size = MIN(whole, m->transfer->size);
  bool copied = scatter(m->transfer, 0, p->bytes, size) == size;
  if (!(m->flags & MSG_PEEK)) take_bytes(s, whole);
  if (!copied) return -EFAULT;
  m->truncated = size < whole;
  return m->flags & MSG_TRUNC ? whole : size;
}

i64 receive_message(struct socket *s, struct message *m) {
  return s->type == SOCK_STREAM ? receive_stream(s, m) : receive_record(s, m);
}

static void add_shut(struct socket *s, u32 directions) {
  s->shut |= directions;
  notify(&s->file, ANY_EVENT);
}

void shut_down(struct socket *s, u32 directions) {
  add_shut(s, directions);
  if (!s->peer || s->type == SOCK_DGRAM) return;
  add_shut(s->peer, (directions & NO_RECEIVING ? NO_SENDING : 0) | (directions & NO_SENDING ? NO_RECEIVING : 0));
}

i64 socket_read(struct file *f, const struct transfer *t) {
  return t->size ? receive_message((struct socket *)f, &(struct message){.transfer = t}) : 0;
}

static i64 socket_write(struct file *f, const struct transfer *t) {
  return send_message((struct socket *)f, &(struct message){.transfer = t});
}

i64 socket_ready(struct file *f, u16 events) {
  const struct socket *s = (struct socket *)f;
  u16 ready = 0;
  if (s->error) ready |= POLLERR;
  if (s->shut == NO_TRAFFIC) ready |= POLLHUP;
  if (s->shut & NO_RECEIVING) ready |= READABLE | POLLRDHUP;
  if (s->received.first) ready |= READABLE;
  if (is_roomy(s)) ready |= HAS_ROOM;
  return ready & (events | ALWAYS_POLLED);
}

i64 socket_stat(struct file *f, struct stat *s) {
  stat_like(SOCKET_MODEL, ((struct socket *)f)->serial, s);
  return 0;
}

i64 socket_ioctl(struct file *f, const struct call *c) {
  const struct socket *s = (struct socket *)f;
  if ((u32)c->arg[1] != FIONREAD) return -ENOTTY;
  int size = s->type == SOCK_DGRAM && s->received.first ? size_of(s->received.first) : s->received.size;
  return copy_out(c->arg[2], &size, sizeof size);
}

i64 socket_lend(struct file *f, enum effect effect, u64 number) {
  (void)f;
  return lend_model(SOCKET_MODEL, effect, number);
}

static void socket_close(struct file *f) {
  struct socket *s = (struct socket *)f, *peer = s->peer;
  if (peer && s->type != SOCK_DGRAM) {
    if (s->received.count == 1 && !s->received.size) step_aside(REASON_SYSCALL, SYS_close); // versions of Linux differ on it
    if (s->received.first) peer->error = -ECONNRESET;
    add_shut(peer, NO_TRAFFIC);
  }
  drop_received(s);
  if (peer) peer->peer = NULL;
  return_block(s, sizeof *s);
}

static i64 pair_command(struct file *f, const struct call *c) {
  if ((u32)c->arg[1] != F_SETOWN || !leads_to_worker(f)) step_aside(REASON_SYSCALL, c->number);
  return 0;
}

const struct file_ops pair_ops = {
    .notifies = true,
    .read = socket_read,
    .write = socket_write,
    .stat = socket_stat,
    .ioctl = socket_ioctl,
    .set_flags = keep_flags,
    .command = pair_command,
    .ready = socket_ready,
    .lend = socket_lend,
    .close = socket_close,
};

static u32 usual_buffer_size(enum direction_of_traffic direction) {
  static u32 sizes[2];
  u32 option = direction == SENDING ? SO_SNDBUF : SO_RCVBUF;
  if (!sizes[direction]) sys(getsockopt, model_of(SOCKET_MODEL), SOL_SOCKET, option, &sizes[direction], &(u32){sizeof(u32)});
  return sizes[direction];
}

struct socket *new_socket(u64 size, const struct file_ops *ops, u32 domain, u32 type, u32 flags) {
  struct socket *s = new_larger_file(size, ops, O_RDWR | (flags & O_NONBLOCK));
  s->domain = domain;
  s->type = type;
  s->serial = next_serial();
  s->buffer_size[RECEIVING] = usual_buffer_size(RECEIVING);
  s->buffer_size[SENDING] = usual_buffer_size(SENDING);
  return s;
}

void join_sockets(struct socket *a, struct socket *b) {
  a->peer = b;
  b->peer = a;
  a->connected = b->connected = true;
}
