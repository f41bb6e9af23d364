// Reads the calls, which channel.Plan has written and checked.
//
//   plan      call;call;...
//   call      [?][=]place argument argument ...   for one that is guarded, and one whose result has a name
//   place     file:symbol  file+0xaddress     where the file is empty for the program, and * for any
//   argument  data  size  text  path  out  0xnumber  #call  =string
//
// Files, symbols and strings have %XX in the place of marks.
#include "call.h"

#include <link.h>

enum { OUT_SIZE = 16 << 20, HEXADECIMAL = 16 };

static char *unescape(char *text) {
  char *to = text;
  for (const char *from = text; *from; from++) {
    bool is_escape = from[0] == '%' && from[1] && from[2];
    *to++ = is_escape ? (char)strtoul((char[]){from[1], from[2], 0}, NULL, HEXADECIMAL) : *from;
    if (is_escape) from += 2;
  }
  *to = 0;
  return text;
}

static void *find_function(char *place) {
  char *mark = strpbrk(place, ":+"), kind = *mark;
  *mark = 0;
  void *file = RTLD_DEFAULT;
  if (strcmp(place, "*")) {
    file = dlopen(*place ? unescape(place) : NULL, RTLD_LAZY | RTLD_NOLOAD);
    if (!file) fail("--call names a library that the program has not loaded:", place);
  }
  if (kind == ':') return dlsym(file, unescape(mark + 1));
  struct link_map *object = NULL;
  dlinfo(file, RTLD_DI_LINKMAP, &object);
  return (void *)(object->l_addr + strtoul(mark + 1, NULL, HEXADECIMAL));
}

static struct argument read_argument(char *word) {
  if (*word == '=') return (struct argument){VALUE, (u64)unescape(word + 1)};
  if (*word == '#') return (struct argument){RESULT, strtoul(word + 1, NULL, 0) % MAX_CALLS};
  if (!strcmp(word, "data")) return (struct argument){DATA, 0};
  if (!strcmp(word, "size")) return (struct argument){SIZE, 0};
  if (!strcmp(word, "text")) return (struct argument){TEXT, 0};
  if (!strcmp(word, "path")) return (struct argument){VALUE, (u64)input_path};
  if (!strcmp(word, "out")) return (struct argument){OUT, (u64)new_room(OUT_SIZE)};
  return (struct argument){VALUE, strtoul(word, NULL, HEXADECIMAL)};
}

static void read_step(char *text, struct step *s) {
  s->is_guarded = *text == '?';
  s->is_named = text[s->is_guarded] == '=';
  char *place = strsep(&text, " ") + s->is_guarded + s->is_named;
  s->function = strpbrk(place, ":+") ? find_function(place) : NULL;
  if (!s->function) fail("--call names a function that is not in this build of", place);
  while (text && s->count < MAX_ARGUMENTS) s->arguments[s->count++] = read_argument(strsep(&text, " "));
}

u32 read_plan(char *plan, struct step *steps) {
  u32 count = 0;
  while (plan && count < MAX_CALLS) read_step(strsep(&plan, ";"), &steps[count++]);
  return count;
}
