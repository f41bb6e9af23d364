// modules.tar.gz holds this as sieverw b43e273 rewrote and fuzzed it, with the originals left out. It is never made anew.
//
//   gcc -O2 -shared -fPIC -DNEEDED modules.c -o libneeded.so -Wl,-soname,libneeded.so
//   gcc -O2 -shared -fPIC -DPLUGIN modules.c -o libplugin.so -Wl,-soname,libplugin.so
//   gcc -O2 modules.c -o modules -L. -lneeded '-Wl,-rpath,$ORIGIN'
//   sieverw rewrite modules --lib libneeded --lib ./libplugin.so --heap-checks
//   mkdir seeds; for s in ne plu; do printf $s > seeds/$s; done
//   sieverw fuzz -i seeds -o out --seed 1 --runs 2 -- ./modules.sieve @@
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#if defined NEEDED
static int (*volatile through_pointer)(const char *) = puts;

__attribute__((noipa)) int in_needed(const char *text) { return through_pointer(text); }

void needed(const char *text) {
  if (text[0] == 'n' && text[1] == 'e') in_needed(text);
  volatile char *block = malloc(8);
  if (text[0] == 'h') block[8] = 1;
}
#elif defined PLUGIN
__attribute__((noipa)) void in_plugin(void) { puts("in the plug-in"); }

void plugin(const char *text) {
  if (text[1] == 'l' && text[2] == 'u') in_plugin();
}
#else
void needed(const char *text);

int main(int argc, char **argv) {
  static char text[16];
  if (read(open(argv[1], O_RDONLY), text, sizeof text - 1) < 0) return 1;
  needed(text);
  if (text[0] == 'p') ((void (*)(const char *))dlsym(dlopen("libplugin.so", RTLD_NOW), "plugin"))(text);
  return 0;
}
#endif
