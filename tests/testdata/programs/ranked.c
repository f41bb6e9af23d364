// Small bugs of known kinds. The input's first line names one, and the rest is its data.
#include "../cases/case.h"
#include <alloca.h>
#include <assert.h>
#include <setjmp.h>
#include <sys/mman.h>

typedef void (*action)(void);
static const unsigned char *data;
static size_t size;
static void *volatile nothing;

KEEP void harmless(void) { sink++; }
KEEP uint64_t number(void) {
  uint64_t value;
  memcpy(&value, data, sizeof value);
  return value;
}
KEEP void fill(void *to, size_t most) { memcpy(to, data, size < most ? size : most); }
KEEP char *fenced(void) {
  char *pages = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + 4096, 4096, PROT_NONE);
  return pages + 4096 - 16;
}

static struct { char name[8]; volatile action done; } job;
static struct { char name[8]; action *volatile table; } object;
static struct { char name[8]; volatile long *volatile count; } counter;
static struct link { struct link *volatile next, *volatile before; } node;
static action table[] = {harmless, harmless};

KEEP void pointer(void) { job.done = harmless, fill(&job, sizeof job), job.done(), sink++; }
KEEP void tail(void) { job.done = harmless, fill(&job, sizeof job), job.done(); }
KEEP void zeroed(void) { job.done = harmless, memset(&job, 0, data[0] % 32), job.done(), sink++; }
KEEP void virtual(void) { object.table = table, fill(&object, sizeof object), object.table[1](), sink++; }
KEEP void indexed(void) { ((volatile action *)table)[(uint32_t)number()](), sink++; }
KEEP __attribute__((no_stack_protector)) void smashed(void) { char line[16]; fill(line, 128); }
KEEP __attribute__((stack_protect)) void canary(void) { char line[16]; fill(line, 40); }
KEEP void anywhere(void) { *(volatile long *)number() = 1; }
KEEP void offset(void) { ((volatile char *)nothing)[data[0]] = 1; }
KEEP void element(void) { static int cells[4]; ((volatile int *)cells)[(uint32_t)number()] = 1; }
KEEP void increment(void) { counter.count = &sink, fill(&counter, sizeof counter), __atomic_add_fetch(counter.count, 1, 0); }
KEEP void unlinked(void) { fill(&node, sizeof node), node.next->before = node.before; }
KEEP void overrun(void) { for (volatile char *to = fenced(), *from = (char *)data; *from;) *to++ = *from++; }
KEEP void copied(void) { strcpy(fenced(), (char *)data); }
KEEP void negative(void) { memset(fenced(), 0, (long)(signed char)data[0]); }
KEEP void stored(void) { void *to = (void *)number(); size_t count = 4; __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(0) : "memory"); }
KEEP void formatted(void) { printf((char *)data, 1, 2, 3); }
KEEP void spoilt(void) { char *volatile a = malloc(24), *volatile b = malloc(2000); fill(a, 40), free(b); }
KEEP void forged(void) { free((void *)number()); }
KEEP void twice(void) { char *volatile a = malloc(24); free(a), free(a); }
KEEP void peek(void) { sink = *(volatile char *)number(); }
KEEP void overread(void) { for (volatile char *from = fenced();;) sink += *from++; }

KEEP void null_read(void) { sink = *(volatile int *)nothing; }
KEEP void null_write(void) { ((volatile int *)nothing)[3] = 1; }
KEEP void null_string(void) { sink = strlen(nothing); }
KEEP void divided(void) { sink = 100 / (long)size / (data[0] - '0'); }
KEEP void asserted(void) { assert(data[0] != 'x'); }
KEEP void endless(void) { endless(), sink++; }

// These need heap checks.
KEEP void heap_write(void) { volatile char *a = malloc(8); a[8 + data[0] % 4] = 1; }
KEEP void heap_stale(void) { volatile char *volatile a = malloc(8); free((void *)a), a[0] = 1; }
KEEP void heap_block(void) {
  volatile char *a = malloc(8);
  if (data[0] == 'r') sink = a[8];
  if (data[0] == 'w') a[9] = 1;
}
KEEP void heap_read(void) { volatile char *a = malloc(8); sink = a[8]; }

#define BUG(name) if (!strncmp(TEXT, #name "\n", sizeof #name)) data = (const unsigned char *)TEXT + sizeof #name, size = in_len - sizeof #name, name();

int main(int argc, char **argv) {
  load(argv[1]);
  BUG(pointer) BUG(tail) BUG(zeroed) BUG(virtual) BUG(indexed) BUG(smashed) BUG(canary) BUG(anywhere) BUG(offset) BUG(element)
  BUG(increment) BUG(unlinked) BUG(overrun) BUG(copied) BUG(negative) BUG(stored) BUG(formatted) BUG(spoilt) BUG(forged) BUG(twice)
  BUG(peek) BUG(overread) BUG(null_read) BUG(null_write) BUG(null_string) BUG(divided) BUG(asserted) BUG(endless)
  BUG(heap_write) BUG(heap_stale) BUG(heap_block) BUG(heap_read)
}
