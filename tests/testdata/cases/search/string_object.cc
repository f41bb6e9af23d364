// A keyword that a std::string is compared with. It is made at run time, so only that comparison shows it.
// target: goal
// seed: b"some-word"
// solution: b"hkqv0rxl7wz"
// skip: static
#include "case.h"
#include <string>

extern "C" KEEP void goal(void) { GOAL; }

int main(int argc, char **argv) {
  load(argv[1]);
  char keyword[] = "ilrw1sym8x{";
  for (volatile char *at = keyword; *at; at++) *at = *at - 1;
  if (std::string(TEXT).compare(keyword) == 0) goal();
  return 0;
}
