// A std::thread reads the input, so the first thread is waiting for it before any run begins.
// target: goal
// solution: b"read"
// status: tripped_runs>0 tripwired>0
// skip: O0 clang
#include "case.h"
#include <thread>

extern "C" KEEP void goal(void) { GOAL; }
KEEP void idle(void) { for (int i = 0; i < 1000; i++) sink -= i; }

int main(int argc, char **argv) {
  std::thread worker([&] {
    load(argv[1]);
    if (in[0] == 'r' && in[1] == 'e' && in[2] == 'a' && in[3] == 'd') goal();
    else idle();
  });
  worker.join();
}
