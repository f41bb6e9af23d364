// Gets its memory in the way that a macro chooses, and uses it well.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <unistd.h>

static char pool[1 << 20] __attribute__((aligned(16)));
static size_t used;

static void *from_pool(size_t size) {
  used += (size + 15) / 16 * 16;
  return pool + used - (size + 15) / 16 * 16;
}

static void to_pool(void *p) {
  if (p && (p < pool || p >= pool + sizeof pool)) abort();
}

#ifdef OWN_MALLOC
extern "C" void *malloc(size_t size) noexcept { return from_pool(size); }
extern "C" void *calloc(size_t count, size_t size) noexcept { return from_pool(count * size); }
extern "C" void free(void *p) noexcept { to_pool(p); }
#endif

#ifdef OWN_NEW
void *operator new(size_t size) { return from_pool(size); }
void operator delete(void *p) noexcept { to_pool(p); }
#endif

int main(int argc, char **argv) {
#ifdef NO_MALLOC
  return write(1, from_pool(1), 0);
#else
  free(strdup(argv[0]));
  free(malloc(argc));
  delete new int;
  delete new (std::nothrow) int;
  delete[] new char[argc];
#endif
}
