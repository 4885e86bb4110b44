//go:build !purego

#include "textflag.h"

// func hashAVX512(hashes *uint64, values unsafe.Pointer, n, width int, keep, seed, multiplier uint64)
TEXT ·hashAVX512(SB), NOSPLIT, $0-56
	MOVQ hashes+0(FP), DI
	MOVQ values+8(FP), SI
	MOVQ n+16(FP), CX
	MOVQ width+24(FP), DX
	MOVQ keep+32(FP), AX
	VPBROADCASTQ AX, Z4
	MOVQ seed+40(FP), AX
	VPBROADCASTQ AX, Z5
	MOVQ multiplier+48(FP), AX
	VPBROADCASTQ AX, Z6

loop:
	CMPQ DX, $4
	JEQ  narrow
	VMOVDQU64 (SI), Z0
	JMP  mix

narrow:
	VPMOVSXDQ (SI), Z0

mix:
	VPANDQ     (DI), Z4, Z1
	VPTERNLOGQ $0x96, Z5, Z1, Z0 // three-way exclusive or
	VPSRLQ     $32, Z0, Z1
	VPXORQ     Z1, Z0, Z0
	VPMULLQ    Z6, Z0, Z0
	VPSRLQ     $32, Z0, Z1
	VPXORQ     Z1, Z0, Z0
	VPMULLQ    Z6, Z0, Z0
	VPSRLQ     $32, Z0, Z1
	VPXORQ     Z1, Z0, Z0
	VMOVDQU64  Z0, (DI)
	LEAQ       (SI)(DX*8), SI
	ADDQ       $64, DI
	SUBQ       $8, CX
	JNE        loop
	VZEROUPPER
	RET

// func prefetchSlots(table, hashes *uint64, n int, shift uint)
TEXT ·prefetchSlots(SB), NOSPLIT, $0-32
	MOVQ table+0(FP), DI
	MOVQ hashes+8(FP), SI
	MOVQ n+16(FP), CX
	MOVQ shift+24(FP), DX

loop:
	SHRXQ      DX, (SI), AX
	PREFETCHT1 (DI)(AX*8)
	ADDQ       $8, SI
	DECQ       CX
	JNE        loop
	RET

// func prefetchBodies(views unsafe.Pointer, rows *uint32, n int)
TEXT ·prefetchBodies(SB), NOSPLIT, $0-24
	MOVQ views+0(FP), DI
	MOVQ rows+8(FP), SI
	MOVQ n+16(FP), CX

loop:
	MOVL       (SI), AX
	SHLQ       $4, AX
	ADDQ       DI, AX
	MOVL       (AX), DX
	CMPL       DX, $12
	CMOVQHI    8(AX), AX     // a short string lies in its view
	PREFETCHT1 (AX)
	PREFETCHT1 -1(AX)(DX*1)
	ADDQ       $4, SI
	DECQ       CX
	JNE        loop
	RET
