#include "go_asm.h"
#include "textflag.h"

#define SYS_clone 56
#define SYS_exit 60
#define FAILED 127

// func clone(flags uintptr, calls *call, handle *int32) int64
//
// The child runs on its parent's stack, so it never touches it.
TEXT ·clone(SB), NOSPLIT|NOFRAME, $0-32
	MOVQ flags+0(FP), DI
	MOVQ calls+8(FP), R12
	MOVQ handle+16(FP), DX
	XORL SI, SI
	XORL R10, R10
	XORL R8, R8
	MOVL $SYS_clone, AX
	SYSCALL
	TESTQ AX, AX
	JZ   next
	MOVQ AX, ret+24(FP)
	RET

next:
	MOVQ    (call_args+0)(R12), DI
	CMPB    call_chained(R12), $0
	CMOVQNE AX, DI
	MOVQ    (call_args+8)(R12), SI
	MOVQ    (call_args+16)(R12), DX
	MOVQ    (call_args+24)(R12), R10
	MOVQ    (call_args+32)(R12), R8
	MOVQ    (call_args+40)(R12), R9
	MOVQ    call_number(R12), AX
	SYSCALL
	MOVQ    AX, call_result(R12)
	MOVBLZX call_optional(R12), BX
	ADDQ    $call__size, R12
	TESTQ   AX, AX
	JNS     next
	TESTL   BX, BX
	JNZ     next

	MOVL $FAILED, DI
	MOVL $SYS_exit, AX
	SYSCALL
	INT  $3
