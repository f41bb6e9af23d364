// What the kernel's own parts need of the arena, beyond kernel.h and parts.h.
#pragma once
#include "parts.h"

bool will_undo(void (*action)(u64 a, u64 b)); // whether on_undo has been given it since the snapshot
bool resolve_arena_fault(u64 addr);           // true if the access may be tried again
