// What probes ask of the stub, in a campaign or not.
#include "stub.h"

_Static_assert(offsetof(struct stub, recents) == 64 && sizeof(struct recent) == 32, "entry.S has another layout");
_Static_assert(sizeof(struct callback) == sizeof(struct recent), "entry.S has another layout");

static u64 find_hook(void) {
  const struct door *door = (const void *)SHARED_ADDR;
  if (!is_mapped(SHARED_ADDR) || door->magic != DOOR_MAGIC || !door->attach) return NO_CAMPAIGN;
  hook_fn *hook = ((attach_fn *)door->attach)(&header);
  return hook ? (u64)hook : NO_CAMPAIGN;
}

void go_idle(void) {
  stub.hook = NO_CAMPAIGN;
  ((struct state *)(bias_of(&header) + header.state))->idle = 1;
}

// Puts what the runtime has remembered of an entry where the function's own probe looks for it.
// The runtime puts a caller in the function's cache if that call never needs logging again.
static void file_entry(u32 function, u64 caller) {
  u32 *caches = (u32 *)(bias_of(&header) + header.caches);
  u64 key = (((u64)function << 32) + caller) * GOLDEN_RATIO;
  const struct recent *r = &stub.recents[key >> (64 - RECENT_BITS)];
  volatile struct callback *c = &stub.callbacks[function % MAX_CALLBACKS];
  if (caches[function] == (u32)caller) {
    caches[(i64)(caller % CALLER_WAYS) - CALLER_WAYS - function] = caller;
  } else if (r->key == key) {
    c->word = r->word; // another thread may be reading, so the caller comes last
    c->value = r->value;
    c->function = function;
    c->caller = caller;
  }
}

// Every way into a module from outside leads here first, so a library that is loaded late finds the campaign itself.
void forward_probe(struct probe *p) {
  if (!stub.hook) {
    prepare_shadow();
    stub.hook = find_hook();
  }
  if (stub.hook == NO_CAMPAIGN) return go_idle();
  ((hook_fn *)stub.hook)(p, &header);
  if ((u32)p->tag >> HOOK_SHIFT == HOOK_ENTER) file_entry(p->tag, *(u64 *)((u8 *)&p->a + RED_ZONE));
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
