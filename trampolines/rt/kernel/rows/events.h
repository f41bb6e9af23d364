// Descriptors
[SYS_close] = {sys_close, EXACT, READS, {FD}},
[SYS_close_range] = {sys_close_range, EXACT, READS, {FD}},
[SYS_dup] = {sys_dup, EXACT, READS, {FD}},
[SYS_dup2] = {sys_dup2, EXACT, READS, {FD, FD}},
[SYS_dup3] = {sys_dup3, EXACT, READS, {FD, FD}},
[SYS_fcntl] = {sys_fcntl, EXACT, READS, {FD}, .only_looks = fcntl_only_looks},

// Waiting for files
[SYS_poll] = {sys_poll, EXACT},

// Sockets
[SYS_socket] = {sys_socket, FORWARDED},
