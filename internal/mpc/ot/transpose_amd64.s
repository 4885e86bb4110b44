//go:build !purego

#include "textflag.h"

// func swapBitsAVX2(a, b *uint64, n int, shift, mask uint64)
TEXT ·swapBitsAVX2(SB), NOSPLIT, $0-40
	MOVQ         a+0(FP), SI
	MOVQ         b+8(FP), DI
	MOVQ         n+16(FP), CX
	MOVQ         shift+24(FP), AX
	VMOVQ        AX, X3
	VPBROADCASTQ X3, Y3
	MOVQ         mask+32(FP), AX
	VMOVQ        AX, X4
	VPBROADCASTQ X4, Y4
	XORQ         AX, AX

loop:
	VMOVDQU (SI)(AX*8), Y0
	VMOVDQU (DI)(AX*8), Y1
	VPSRLVQ Y3, Y0, Y2
	VPXOR   Y1, Y2, Y2
	VPAND   Y4, Y2, Y2
	VPXOR   Y2, Y1, Y1
	VPSLLVQ Y3, Y2, Y2
	VPXOR   Y2, Y0, Y0
	VMOVDQU Y0, (SI)(AX*8)
	VMOVDQU Y1, (DI)(AX*8)
	ADDQ    $4, AX
	CMPQ    AX, CX
	JB      loop
	VZEROUPPER
	RET
