// Memory
[SYS_brk] = {sys_brk, EXACT},
[SYS_mmap] = {sys_mmap, EXACT, READS, {[4] = FD}, .only_looks = maps_no_file},
[SYS_munmap] = {sys_munmap, EXACT},
[SYS_mremap] = {sys_mremap, EXACT},
[SYS_mprotect] = {sys_mprotect, EXACT},
[SYS_madvise] = {sys_madvise, EXACT},
[SYS_msync] = {sys_msync, EXACT},
[SYS_munlock] = {sys_munlock, EXACT},
[SYS_pkey_alloc] = {NULL, STEPS_ASIDE, FROM_START}, // the keys are the snapshot's
