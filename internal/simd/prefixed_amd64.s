//go:build !purego

#include "textflag.h"

// func viewPrefixed(dst []StringView, src []byte, rows []uint32, masks *[14]StringView) (end int)
TEXT ·viewPrefixed(SB), NOSPLIT, $0-88
	MOVQ dst_base+0(FP), DI
	MOVQ src_base+24(FP), SI
	MOVQ src_len+32(FP), R8
	MOVQ rows_base+48(FP), R9
	MOVQ rows_len+56(FP), R10
	MOVQ masks+72(FP), R11
	LEAQ -4(SI)(R8*1), R8 // the last place for a length
	LEAQ (R9)(R10*4), R10
	XORL CX, CX           // the row
	XORL BX, BX           // the views kept, times 4

loop:
	CMPQ       SI, R8
	JA         short
	PREFETCHT0 1024(SI)
	MOVL       (SI), AX
	VMOVDQU    (SI), X0
	MOVL       $0, (SI)
	LEAQ       4(SI), R12
	LEAQ       4(SI)(AX*1), SI
	MOVL       $13, DX
	XORL       R13, R13
	CMPL       AX, DX
	CMOVLCS    AX, DX
	CMOVQCS    R13, R12
	SHLL       $4, DX
	VPAND      (R11)(DX*1), X0, X0
	VMOVQ      R12, X1
	VPSLLDQ    $8, X1, X1
	VPOR       X1, X0, X0
	VMOVDQU    X0, (DI)(BX*4)
	CMPL       CX, (R9)(BX*1)
	SETEQ      R13
	LEAQ       (BX)(R13*4), BX
	INCL       CX
	LEAQ       (R9)(BX*1), AX
	CMPQ       AX, R10
	JB         loop

done:
	SUBQ src_base+24(FP), SI
	MOVQ SI, end+80(FP)
	RET

short:
	LEAQ 5(R8), SI
	JMP  done

#define SPLAT(value, x, y) \
	MOVL         $value, AX \
	VMOVD        AX, x      \
	VPBROADCASTB x, y

// func validUTF8(b *byte, n int, faults *[3][16]uint8) bool
TEXT ·validUTF8(SB), NOSPLIT, $0-25
	MOVQ           b+0(FP), SI
	MOVQ           n+8(FP), CX
	MOVQ           faults+16(FP), AX
	VBROADCASTI128 (AX), Y8
	VBROADCASTI128 16(AX), Y9
	VBROADCASTI128 32(AX), Y10
	SPLAT(0x0f, X11, Y11)
	SPLAT(0x60, X12, Y12) // taken from a lead of three bytes or more, leaves the top bit
	SPLAT(0x70, X13, Y13) // and from a lead of four
	SPLAT(0x80, X14, Y14)
	VPXOR          Y7, Y7, Y7

loop:
	VMOVDQU   (SI), Y0
	VMOVDQU   -3(SI), Y3
	VPOR      Y0, Y3, Y1
	VPMOVMSKB Y1, AX
	TESTL     AX, AX
	JZ        next

	VMOVDQU  -1(SI), Y1
	VPSRLW   $4, Y0, Y0
	VPSRLW   $4, Y1, Y2
	VPAND    Y11, Y0, Y0
	VPAND    Y11, Y1, Y1
	VPAND    Y11, Y2, Y2
	VPSHUFB  Y2, Y8, Y2
	VPSHUFB  Y1, Y9, Y1
	VPSHUFB  Y0, Y10, Y0
	VPAND    Y1, Y0, Y0
	VPAND    Y2, Y0, Y0
	VMOVDQU  -2(SI), Y2
	VPSUBUSB Y12, Y2, Y2
	VPSUBUSB Y13, Y3, Y3
	VPOR     Y3, Y2, Y2
	VPAND    Y14, Y2, Y2
	VPXOR    Y2, Y0, Y0
	VPOR     Y0, Y7, Y7

next:
	ADDQ $32, SI
	SUBQ $32, CX
	JNZ  loop

	VPTEST Y7, Y7
	SETEQ  ret+24(FP)
	VZEROUPPER
	RET
