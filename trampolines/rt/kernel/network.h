// The network of a campaign with --socket. It has one interface, and on it nobody but the peer, who brings the input.
#pragma once
#include "socket.h"

enum { MAX_OPTIONS = 24 };

struct network_socket {
  struct socket socket;
  struct address local, remote;
  bool is_listening;
  u32 option_count;
  struct option {
    u16 level, name;
    i32 value;
  } options[MAX_OPTIONS]; // that have been set, and change nothing here
};

// address.c
i64 read_address(struct address *a, u64 from, u32 size);
i64 tell_address(const struct address *a, u64 to, u64 room_addr); // as much as there is room for, and its whole size
struct address any_address(u32 family);
struct address reachable_address(const struct address *a); // the loopback's, in place of any
struct address with_port(struct address a, u16 port);
u16 port_of(const struct address *a);
bool is_channel(const struct socket *s, const struct address *a); // it is the place that --socket names
void note_place_of(u32 notice, const struct socket *s, const struct address *a);

// interfaces.c
i64 answer_netlink(struct network_socket *s, const struct transfer *request);
i64 describe_interface(const struct call *c);
bool is_interface_request(u32 request);

// output.c
void keep_reply(const struct transfer *t); // if output is kept

// peer.c; scheduler.h has more
void peer_sees_door(struct network_socket *s); // it listens, or takes datagrams, at the channel's place
bool peer_is_calling(const struct network_socket *door);
void peer_joins(struct network_socket *s); // its messages go there from now on
bool peer_is_absent(void);
bool peer_is_talking(void);
bool is_peers_socket(const struct file *f);
bool peer_has_stream(void); // there is a door for one, or a connection
bool peer_was_let_in(void);
bool has_peer_left(void);
void peer_loses(const struct network_socket *s); // it is closed
bool peer_was_heard(void);                       // the program has read all that was sent
bool peer_has_message(void);
bool peer_has_move(void);
extern u32 asks_in_vain; // of the network's sockets, since anything last happened on one

// network.c
extern const struct file_ops network_ops;
static inline struct network_socket *as_network(struct socket *s) { return s->file.ops == &network_ops ? (void *)s : NULL; }
i64 find_socket(u64 fd, u64 number, struct socket **s); // of any kind; 0 or an error
i64 open_network_socket(u32 domain, u32 type, u32 protocol, u32 flags);
i64 bind_to(struct network_socket *s, const struct address *a);
i64 start_listening(struct network_socket *s);
i64 accept_peer(struct network_socket *door, u32 flags, u64 to, u64 room_addr);
i64 connect_to(struct network_socket *s, const struct address *a);
i64 send_to_network(struct network_socket *s, const struct message *m);
i64 receive_from_network(struct network_socket *s, struct message *m);
struct option *find_option(struct network_socket *s, u32 level, u32 name);

static inline void queue_bytes(struct socket *s, const void *bytes, u32 size) {
  struct iovec part = {(void *)bytes, size};
  add_piece(&s->received, &(struct transfer){.parts = &part, .count = 1, .size = size, .is_ours = true}, 0, size, size);
  notify(&s->file, HAS_DATA);
}
