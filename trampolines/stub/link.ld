/* Variables lie just below the code, so that a module needs one zeroed segment and one executable one. */
SECTIONS {
  . = 0;
  .variables (NOLOAD) : { *(.variables) . = ALIGN(4096); }
  .text : { KEEP(*(.header)) *(.text .text.*) *(.rodata .rodata.*) . = ALIGN(16); }
  .data : { *(.data .data.* .bss .bss.* COMMON .got .got.plt) }
  /DISCARD/ : { *(.eh_frame .note.* .comment) }
}
variables_size = ABSOLUTE(SIZEOF(.variables));
ASSERT(SIZEOF(.data) == 0, "the stub may have no variables but struct stub, and no pointers in its data")
