// The arguments and variables that are parts of the input. Each lies in a room of its own, to which the program's pointer leads.
//
// A value starts on a page, and a variable's name ends the page before. So a search for a name leaves the value alone,
// and the snapshot can wait until the program first looks at a value.
#include "run.h"

enum { VALUE_ROOM = (MAX_WORD / PAGE_SIZE + 1) * PAGE_SIZE, ROOM = PAGE_SIZE + VALUE_ROOM };

static u8 *rooms;

static u8 *value_of(u32 index) { return rooms + index * ROOM + PAGE_SIZE; }

static void lead_to_variable(const char *name, u8 *value) {
  u64 size = text_length(name);
  char *entry = copy(value - size - 1, name, size);
  entry[size] = '=';
  for (char **at = environment_of((u64 *)stack_top); *at; at++)
    if (after_prefix(*at, entry)) *at = entry;
}

void place_words(void) {
  const struct channel *c = &setup.channel;
  if (!c->word_count) return;
  rooms = (u8 *)sys(mmap, 0, c->word_count * ROOM, PROT_RW, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  if (failed((i64)rooms)) give_up("sieverw: there is no room for the input's arguments and variables; raise -m\n");
  u64 *count = (u64 *)stack_top, *arguments = count + 1;
  for (u32 i = 0; i < c->word_count; i++) {
    const struct word *w = &c->words[i];
    if (!w->argument) lead_to_variable((const char *)w->name, value_of(i));
    else if (w->argument < *count) arguments[w->argument] = (u64)value_of(i);
  }
}

void protect_words(int prot) {
  for (u32 i = 0; i < setup.channel.word_count; i++) sys(mprotect, value_of(i), VALUE_ROOM, prot);
}

bool is_word(u64 addr) { return addr - (u64)rooms < setup.channel.word_count * (u64)ROOM; }

// The rooms hold only zeros.
void fill_words(void) {
  for (u32 i = 0; i < setup.channel.word_count; i++) {
    const struct input *part = &input_parts[i];
    u32 size = 0;
    while (size < MIN(part->size, MAX_WORD) && part->bytes[size]) size++;
    copy(value_of(i), part->bytes, size);
  }
}
