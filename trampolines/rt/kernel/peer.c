// The peer, who brings the input's messages one at a time. idle.c says when it moves.
// It makes or takes one connection, and leaves when the program ends that. The judge's does the same, in package peer.
#include "network.h"
#include "scheduler.h"

void (*before_message)(u32 index);
RESTORED u32 asks_in_vain;

static RESTORED struct {
  enum { ABSENT, CALLING, TALKING, GONE } stage;
  struct network_socket *doors[2]; // the latest that are open; the second is of IPv6
  struct network_socket *socket;   // the door that it calls at, and then the program's end; NULL once that is closed
  bool has_stream;
  u32 offset, sent; // of the input's messages
} peer;

void peer_sees_door(struct network_socket *s) {
  peer.doors[s->socket.domain == AF_INET6] = s;
  peer.has_stream = s->is_listening;
}

bool peer_is_absent(void) { return peer.stage == ABSENT; }
bool peer_is_calling(const struct network_socket *door) { return peer.stage == CALLING && peer.socket == door; }
bool peer_is_talking(void) { return peer.stage == TALKING; }
bool peer_was_let_in(void) { return peer.stage >= TALKING; }
bool has_peer_left(void) { return peer.stage == GONE; }
bool peer_has_stream(void) { return peer.has_stream; }
bool is_peers_socket(const struct file *f) { return f && peer.socket && f == &peer.socket->socket.file; }
bool peer_was_heard(void) { return !peer.socket || !peer.socket->socket.received.first; }
bool peer_has_message(void) { return peer.stage == TALKING && peer.offset < whole_input.size; }
bool peer_has_move(void) { return peer.stage == TALKING || (peer.stage == ABSENT && (peer.doors[0] || peer.doors[1])); }

void peer_joins(struct network_socket *s) {
  peer.stage = TALKING;
  peer.socket = s;
}

void peer_loses(const struct network_socket *s) {
  for (u64 i = 0; i < LENGTH(peer.doors); i++)
    if (peer.doors[i] == s) peer.doors[i] = NULL;
  if (peer.socket != s) return;
  peer.socket = NULL;
  peer.stage = peer.stage == CALLING ? ABSENT : GONE;
}

static bool call(void) {
  struct network_socket *door = peer.doors[0] ?: peer.doors[1];
  if (!door->is_listening) {
    door->remote = with_port(reachable_address(&door->local), PEER_PORT);
    peer_joins(door);
    return true;
  }
  peer.stage = CALLING;
  peer.socket = door;
  notify(&door->socket.file, HAS_DATA);
  return true;
}

// A program that has said its last is cut off, and any other sees the end of the stream.
static bool hang_up(struct socket *s) {
  peer.stage = GONE;
  if (s->type == SOCK_DGRAM) return false;
  if (s->shut & NO_SENDING && s->domain != AF_UNIX) s->error = -ECONNRESET;
  shut_down(s, NO_RECEIVING);
  return true;
}

static bool speak(struct socket *s) {
  struct input message;
  do {
    if (before_message) before_message(peer.sent);
    if (s->shut || !take_part(&peer.offset, &message)) return hang_up(s);
    peer.sent++;
  } while (!message.size && s->type == SOCK_STREAM);
  queue_bytes(s, message.bytes, setup.channel.socket == SOCKET_UDP ? MIN(message.size, MAX_DATAGRAM) : message.size);
  input_uses++;
  return true;
}

bool peer_moves(void) {
  asks_in_vain = 0;
  if (!peer_has_move()) return false;
  return peer.stage == ABSENT ? call() : speak(&peer.socket->socket);
}
