// The top layer: the runtime's start, and the fork server.
#pragma once
#include "../probes/probes.h"
#include "../snapshot/snapshot.h"

// children.c
enum { ORPHANED = 63 }; // the signal that says the fuzzer is gone
i64 fork_group(void);
void await_run(i64 id, signal_set awaited);

// server.c
void serve(const struct header *program);

// version1.c
void leave_version_1(const struct header *program);

// start.c
start_fn start_runtime;
