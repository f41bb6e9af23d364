// What the kernel's own parts need of the arena, beyond kernel.h and parts.h.
#pragma once
#include "parts.h"

bool resolve_arena_fault(u64 addr); // true if the access may be tried again
