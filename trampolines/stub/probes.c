// What probes ask of the stub, in a campaign or not.
#include "stub.h"

_Static_assert(offsetof(struct stub, recents) == 64 && sizeof(struct recent) == 32, "entry.S has another layout");

static u64 find_hook(void) {
  const struct door *door = (const void *)SHARED_ADDR;
  if (!is_mapped(SHARED_ADDR) || door->magic != DOOR_MAGIC || !door->attach) return NO_CAMPAIGN;
  hook_fn *hook = ((attach_fn *)door->attach)(&header);
  return hook ? (u64)hook : NO_CAMPAIGN;
}

// Every way into a module from outside leads here first, so a library that is loaded late finds the campaign itself.
void forward_probe(struct probe *p) {
  if (!stub.hook) {
    prepare_shadow();
    stub.hook = find_hook();
  }
  if (stub.hook == NO_CAMPAIGN) ((struct state *)(bias_of(&header) + header.state))->idle = 1;
  else ((hook_fn *)stub.hook)(p, &header);
}

// The allocator leaves its checking function just below the shadow. If that reports an
// error, the probe's jump back is skipped, and the trap after it sees the program's own registers.
void check_heap_access(struct probe *p) {
  bool (*report)(u64 addr, u64 size, u64 access) = ((typeof(report) *)SHADOW_ADDR)[-1];
  if (report && report(p->a, p->b, p->tag)) p->resume += JUMP_SIZE;
}

// The listed name leads the loader to the rewritten copy: it is a path, or a bare name that the run path finds first.
void redirect_dlopen(struct probe *p) {
  if (!p->rdi) return;
  const char *wanted = base_name((const char *)p->rdi);
  for (const char *name = (const char *)(bias_of(&header) + header.names); *name; name++) {
    if (same_text(base_name(name), wanted)) p->rdi = (u64)name;
    while (*name) name++;
  }
}
