// Tells of files that the program looks for in its working folder, in vain. The user's own folder may have them.
#include "../run/notices.h"
#include "file.h"
#include "process.h"

// Returns NULL for a path that does not start from the scratch folder, as far as its text shows.
static const char *from_scratch(const char *path) {
  if (path[0] != '/') return path;
  const char *rest = after_prefix(path, (const char *)setup.folder);
  return rest && *rest == '/' ? rest + 1 : NULL;
}

void note_missed_path(const struct call *c) {
  bool has_folder = c->row->args[0] == FOLDER;
  u32 index = has_folder;
  if (c->row->effect == CHANGES || c->row->args[index] != PATH || (has_folder && (i32)c->arg[0] != AT_FDCWD)) return;
  char path[NOTICE_SIZE];
  const char *rest = copy_text_in(path, c->arg[index], sizeof path) ? NULL : from_scratch(path);
  // A server looks for whatever its peer asks for.
  if (rest && (starting_up || !setup.channel.socket)) note(NOTICE_MISSED, 0, rest);
}
