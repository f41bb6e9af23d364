// The top layer: the runtime's start, and the fork server.
#pragma once
#include "../probes/probes.h"
#include "../snapshot/snapshot.h"

// touch.c
void offer_input(void); // to the next forked run
bool was_touched(void);
void take_input(void);      // in the process of that run
void take_input_file(void); // in the snapshot process

// children.c
enum { ORPHANED = 63 }; // the signal that says the fuzzer is gone
i64 fork_child(void);
i64 fork_group(void);
extern i64 snapshot_groups[PROCESSES]; // no leader is reaped while it is listed, so an id is never another's
_Noreturn void end_all(void);
void await_run(i64 id, signal_set awaited);

// server.c
void serve(const struct header *program);
void join_run(const struct header *program);

// version1.c
void leave_version_1(const struct header *program);

// start.c
start_fn start_runtime;
