// The bytes in a pipe or a socket.
#include "events.h"

bool add_piece(struct queue *q, const struct transfer *t, u64 at, u32 size, u32 room) {
  u8 *bytes = take_raw_block(room);
  if (gather(t, at, bytes, size) < size) {
    return_block(bytes, room);
    return false;
  }
  struct piece *p = take_raw_block(sizeof *p);
  *p = (struct piece){.bytes = bytes, .end = size, .room = room};
  if (q->first) q->last->next = p;
  else q->first = p;
  q->last = p;
  q->count++;
  q->size += size;
  return true;
}

bool extend_last_piece(struct queue *q, const struct transfer *t, u32 size) {
  if (gather(t, 0, q->last->bytes + q->last->end, size) < size) return false;
  q->last->end += size;
  q->size += size;
  return true;
}

bool consume(struct queue *q, u32 size) {
  struct piece *p = q->first;
  p->start += size;
  q->size -= size;
  if (size_of(p)) return false;
  q->first = p->next;
  q->count--;
  return_block(p->bytes, p->room);
  return_block(p, sizeof *p);
  return true;
}

void clear_queue(struct queue *q) {
  while (q->first) consume(q, size_of(q->first));
}
