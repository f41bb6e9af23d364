// How the runtime follows the program into the libraries that it loads, and the programs that it executes.
#pragma once
#include "../run/process.h"

// plugins.c
void follow_dlopen(const struct header *program);

// exec.c
void follow_exec(const struct header *program, i64 shared_fd); // it takes the descriptor
void close_kept_descriptor(void); // in a child of the process that has called follow_exec
void stop_following_exec(void);
void restore_displaced_descriptor(void);
