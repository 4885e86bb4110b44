//go:build !purego

#include "textflag.h"

// These kernels load a into Y0 and b into Y1, leave the result in Y2, and gather
// signs of trouble in Y7. AX counts up to CX.
#define START \
	XORL AX, AX; \
	VPXOR Y7, Y7, Y7

#define LOAD \
	VMOVDQU (SI)(AX*8), Y0; \
	VMOVDQU (DX)(AX*8), Y1

#define STORE(loop) \
	VMOVDQU Y2, (DI)(AX*8); \
	ADDQ $4, AX; \
	CMPQ AX, CX; \
	JB   loop

TEXT ·add64(SB), NOSPLIT, $0-73
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), CX
	MOVQ a_base+24(FP), SI
	MOVQ b_base+48(FP), DX
	START

loop:
	LOAD
	VPADDQ Y1, Y0, Y2
	VPXOR Y2, Y0, Y0
	VPXOR Y2, Y1, Y1
	VPAND Y1, Y0, Y0
	VPOR Y0, Y7, Y7
	STORE(loop)
	VTESTPD Y7, Y7
	SETEQ ret+72(FP)
	VZEROUPPER
	RET

TEXT ·subtract64(SB), NOSPLIT, $0-73
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), CX
	MOVQ a_base+24(FP), SI
	MOVQ b_base+48(FP), DX
	START

loop:
	LOAD
	VPSUBQ Y1, Y0, Y2
	VPXOR Y0, Y1, Y1
	VPXOR Y2, Y0, Y0
	VPAND Y1, Y0, Y0
	VPOR Y0, Y7, Y7
	STORE(loop)
	VTESTPD Y7, Y7
	SETEQ ret+72(FP)
	VZEROUPPER
	RET

TEXT ·multiplySmall(SB), NOSPLIT, $0-73
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), CX
	MOVQ a_base+24(FP), SI
	MOVQ b_base+48(FP), DX
	MOVL $0x80000000, AX
	VMOVQ AX, X6
	VPBROADCASTQ X6, Y6
	START

loop:
	LOAD
	VPMULDQ Y1, Y0, Y2
	VPADDQ Y6, Y0, Y0
	VPADDQ Y6, Y1, Y1
	VPOR Y1, Y0, Y0
	VPOR Y0, Y7, Y7
	STORE(loop)
	VPSRLQ $32, Y7, Y7
	VPTEST Y7, Y7
	SETEQ ret+72(FP)
	VZEROUPPER
	RET

TEXT ·widen32(SB), NOSPLIT, $0-48
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), CX
	MOVQ src_base+24(FP), SI
	START

loop:
	VPMOVSXDQ (SI)(AX*4), Y2
	STORE(loop)
	VZEROUPPER
	RET
