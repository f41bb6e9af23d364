// The table of system calls, whose rows are grouped by subject. docs/runtime.md says how to add one.
#include "paths.h"
#include "process.h"
#include "socket.h"

#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/time.h>
#include <sys/times.h>

#define FROM_START .from_start = true
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

static const struct syscall table[] = {
#include "rows/events.h"
#include "rows/files.h"
#include "rows/memory.h"
#include "rows/process.h"
#include "rows/threads.h"
};

const struct syscall *row_of(u64 number) {
  static const struct syscall unknown;
  return number < LENGTH(table) ? &table[number] : &unknown;
}
