// Divides a run's input into its parts. The fuzzer has made it, but the program can write over it.
#include "run.h"

struct input input, whole_input, input_parts[MAX_INPUT_PARTS];

bool take_part(u32 *offset, struct input *part) {
  u32 left = whole_input.size - MIN(*offset, whole_input.size), size;
  if (left < sizeof size) return false;
  copy(&size, whole_input.bytes + *offset, sizeof size);
  *part = (struct input){whole_input.bytes + *offset + sizeof size, MIN(size, left - sizeof size)};
  *offset += sizeof size + part->size;
  return true;
}

void divide_input(struct input whole) {
  const struct channel *c = &setup.channel;
  const struct input nothing = {whole.bytes, 0};
  u32 extras = c->word_count + c->file_count, count = extras + c->has_main;
  whole_input = input_parts[0] = whole;
  for (u32 i = 0, offset = 0; count > 1 && i < count; i++)
    if (!take_part(&offset, &input_parts[i])) input_parts[i] = nothing;
  input = c->has_main ? input_parts[extras] : nothing;
}
