//go:build !purego

#include "textflag.h"

DATA lanes<>+0(SB)/8, $0x0706050403020100
DATA lanes<>+8(SB)/8, $0x0f0e0d0c0b0a0908
GLOBL lanes<>(SB), RODATA|NOPTR, $16

// A byte shuffle that fills each 32-bit lane with its lowest byte.
DATA lowByte<>+0(SB)/8, $0x0404040400000000
DATA lowByte<>+8(SB)/8, $0x0c0c0c0c08080808
GLOBL lowByte<>(SB), RODATA|NOPTR, $16

// Each lane takes the four bytes that hold its integer, then shifts and masks.
//
// func unpackAVX512(dst *uint32, src *byte, n, bit, width int, limit uint32) bool
TEXT ·unpackAVX512(SB), NOSPLIT, $0-49
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX
	MOVQ bit+24(FP), AX
	MOVQ width+32(FP), DX

	VPMOVZXBD       lanes<>(SB), Z0
	VPBROADCASTD    DX, Z1
	VPBROADCASTD    AX, Z2
	VPMULLW         Z1, Z0, Z0
	VPADDD          Z2, Z0, Z0       // each lane's first bit
	VPSRLD          $3, Z0, Z1
	VPSLLD          $29, Z0, Z0
	VPSRLD          $29, Z0, Z0      // its shift
	VBROADCASTI32X4 lowByte<>(SB), Z2
	VPSHUFB         Z2, Z1, Z1
	VPADDD.BCST     lanes<>(SB), Z1, Z1 // its bytes
	MOVQ            $-1, BX
	BZHIQ           DX, BX, AX
	VPBROADCASTD    AX, Z2
	VPXORD          Z3, Z3, Z3       // the largest so far
	JMP             test

loop:
	PREFETCHT0 1024(SI)

	VPERMB    (SI), Z1, Z4
	VPSRLVD   Z0, Z4, Z4
	VPANDD    Z2, Z4, Z4
	VPMAXUD   Z4, Z3, Z3
	VMOVDQU32 Z4, (DI)
	LEAQ      (SI)(DX*2), SI
	ADDQ      $64, DI

test:
	SUBQ $16, CX
	JGE  loop
	ADDQ $16, CX
	JZ   done

	BZHIQ     CX, BX, AX
	KMOVW     AX, K1
	VPERMB    (SI), Z1, Z4
	VPSRLVD   Z0, Z4, Z4
	VPANDD    Z2, Z4, Z4
	VPMAXUD   Z4, Z3, K1, Z3
	VMOVDQU32 Z4, K1, (DI)

done:
	MOVL         limit+40(FP), AX
	VPBROADCASTD AX, Z4
	VPCMPUD      $6, Z4, Z3, K1
	KORTESTW     K1, K1
	SETEQ        ret+48(FP)
	VZEROUPPER
	RET

// As above, but each half of a register is loaded from its own first byte.
//
// func unpackAVX2(dst *uint32, src *byte, n, bit, width int, limit uint32) bool
TEXT ·unpackAVX2(SB), NOSPLIT, $0-49
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX
	MOVQ bit+24(FP), AX
	MOVQ width+32(FP), DX
	LEAQ (AX)(DX*4), BX
	MOVQ BX, R8
	SHRQ $3, R8
	ANDQ $7, BX

	VPMOVZXBD      lanes<>(SB), X0
	VMOVD          DX, X1
	VPBROADCASTD   X1, X1
	VPMULLW        X1, X0, X0
	VMOVD          AX, X1
	VPBROADCASTD   X1, X1
	VMOVD          BX, X2
	VPBROADCASTD   X2, X2
	VPADDD         X0, X1, X1
	VPADDD         X0, X2, X2
	VINSERTI128    $1, X2, Y1, Y0
	VPSRLD         $3, Y0, Y1
	VPSLLD         $29, Y0, Y0
	VPSRLD         $29, Y0, Y0
	VBROADCASTI128 lowByte<>(SB), Y2
	VPSHUFB        Y2, Y1, Y1
	VPBROADCASTD   lanes<>(SB), Y2
	VPADDD         Y2, Y1, Y1
	MOVQ           $-1, BX
	BZHIQ          DX, BX, AX
	VMOVD          AX, X2
	VPBROADCASTD   X2, Y2
	MOVL           limit+40(FP), AX
	VMOVD          AX, X5
	VPBROADCASTD   X5, Y5
	VMOVDQU        Y5, Y3

loop:
	VMOVDQU     (SI), X4
	VINSERTI128 $1, (SI)(R8*1), Y4, Y4
	VPSHUFB     Y1, Y4, Y4
	VPSRLVD     Y0, Y4, Y4
	VPAND       Y2, Y4, Y4
	VPMAXUD     Y4, Y3, Y3
	VMOVDQU     Y4, (DI)
	ADDQ        DX, SI
	ADDQ        $32, DI
	SUBQ        $8, CX
	JNZ         loop

	VPXOR  Y5, Y3, Y3
	VPTEST Y3, Y3
	SETEQ  ret+48(FP)
	VZEROUPPER
	RET

// Sixteen rows that lie within 64 values are permuted out of registers, which is
// several times faster than a gather.
//
// func pickAVX512(dst, src, rows *uint32, n, srcLen int)
TEXT ·pickAVX512(SB), NOSPLIT, $0-40
	MOVQ         dst+0(FP), DI
	MOVQ         src+8(FP), SI
	MOVQ         rows+16(FP), BX
	MOVQ         n+24(FP), CX
	MOVQ         srcLen+32(FP), R8
	SUBQ         $64, R8
	MOVL         $32, AX
	VPBROADCASTD AX, Z5

loop:
	VMOVDQU32 (BX), Z0
	MOVL      (BX), AX
	MOVL      60(BX), DX
	SUBL      AX, DX
	CMPL      DX, $64
	JAE       gather
	CMPQ      AX, R8
	JGT       gather

	VPSUBD.BCST (BX), Z0, Z0
	VMOVDQU32   (SI)(AX*4), Z1
	VPERMT2D    64(SI)(AX*4), Z0, Z1
	CMPL        DX, $32
	JB          store
	VMOVDQU32   128(SI)(AX*4), Z2
	VPERMT2D    192(SI)(AX*4), Z0, Z2
	VPTESTMD    Z5, Z0, K1
	VMOVDQU32   Z2, K1, Z1

store:
	VMOVDQU32 Z1, (DI)
	ADDQ      $64, BX
	ADDQ      $64, DI
	SUBQ      $16, CX
	JNZ       loop
	VZEROUPPER
	RET

gather:
	KXNORW     K0, K0, K1
	VPXORD     Z1, Z1, Z1
	VPGATHERDD (SI)(Z0*4), K1, Z1
	JMP        store

// KEEP appends the rows whose codes, in Z0, have their bits in the words in Z2.
#define KEEP \
	VPRORVD       Z0, Z2, Z2     \
	VPTESTMD      Z6, Z2, K1     \
	VMOVDQU32     (BX), Z3       \
	VPCOMPRESSD   Z3, K1, Z3     \
	VMOVDQU32     Z3, (DI)(R9*4) \
	KMOVW         K1, AX         \
	POPCNTL       AX, AX         \
	ADDQ          AX, R9         \
	ADDQ          $64, SI        \
	ADDQ          $64, BX        \
	SUBQ          $16, CX

// A set of 128 words is held in eight registers; a larger one is gathered from.
//
// func keepCodesAVX512(dst, rows, codes, set *uint32, n, words int) int
TEXT ·keepCodesAVX512(SB), NOSPLIT, $0-56
	MOVQ         dst+0(FP), DI
	MOVQ         rows+8(FP), BX
	MOVQ         codes+16(FP), SI
	MOVQ         set+24(FP), R8
	MOVQ         n+32(FP), CX
	XORL         R9, R9
	MOVL         $1, AX
	VPBROADCASTD AX, Z6
	CMPQ         words+40(FP), $128
	JGT          large

	VPSLLD    $5, Z6, Z7
	VPSLLD    $6, Z6, Z8
	VMOVDQU32 (R8), Z16
	VMOVDQU32 64(R8), Z17
	VMOVDQU32 128(R8), Z18
	VMOVDQU32 192(R8), Z19
	VMOVDQU32 256(R8), Z20
	VMOVDQU32 320(R8), Z21
	VMOVDQU32 384(R8), Z22
	VMOVDQU32 448(R8), Z23

small:
	VMOVDQU32 (SI), Z0
	VPSRLD    $5, Z0, Z2
	VPTESTMD  Z7, Z2, K2
	VPTESTMD  Z8, Z2, K4
	KNOTW     K2, K3
	VMOVDQA32 Z2, Z4
	VPERMI2D  Z17, Z16, K3, Z2
	VPERMI2D  Z19, Z18, K2, Z2
	VPERMI2D  Z21, Z20, K3, Z4
	VPERMI2D  Z23, Z22, K2, Z4
	VMOVDQU32 Z4, K4, Z2
	KEEP
	JNZ       small
	JMP       done

large:
	VMOVDQU32  (SI), Z0
	VPSRLD     $5, Z0, Z1
	KXNORW     K0, K0, K2
	VPXORD     Z2, Z2, Z2
	VPGATHERDD (R8)(Z1*4), K2, Z2
	KEEP
	JNZ        large

done:
	MOVQ R9, ret+48(FP)
	VZEROUPPER
	RET

// func keepCodesAVX2(dst, rows, codes, set *uint32, n int) int
TEXT ·keepCodesAVX2(SB), NOSPLIT, $0-48
	MOVQ     dst+0(FP), DI
	MOVQ     rows+8(FP), BX
	MOVQ     codes+16(FP), SI
	MOVQ     set+24(FP), R8
	MOVQ     n+32(FP), CX
	XORL     R9, R9
	LEAQ     ·setBitPositions(SB), R10
	VPCMPEQD Y5, Y5, Y5
	VPSRLD   $27, Y5, Y6

loop:
	VMOVDQU    (SI), Y0
	VPSRLD     $5, Y0, Y1
	VMOVDQU    Y5, Y3
	VPXOR      Y2, Y2, Y2
	VPGATHERDD Y3, (R8)(Y1*4), Y2
	VPANDN     Y6, Y0, Y0
	VPSLLVD    Y0, Y2, Y2
	VMOVMSKPS  Y2, AX

	// A table gives the mask's lanes: PDEP and PEXT take hundreds of cycles on AMD before Zen 3.
	VPMOVZXBD (R10)(AX*8), Y1
	VPERMD    (BX), Y1, Y1
	VMOVDQU   Y1, (DI)(R9*4)
	POPCNTL   AX, AX
	ADDQ      AX, R9
	ADDQ      $32, SI
	ADDQ      $32, BX
	SUBQ      $8, CX
	JNZ       loop

	MOVQ R9, ret+40(FP)
	VZEROUPPER
	RET

// func spread32AVX512(dst, src unsafe.Pointer, valid *uint64, n int, filler unsafe.Pointer) int
TEXT ·spread32AVX512(SB), NOSPLIT, $0-48
	MOVQ         dst+0(FP), DI
	MOVQ         src+8(FP), SI
	MOVQ         valid+16(FP), BX
	MOVQ         n+24(FP), CX
	MOVQ         filler+32(FP), AX
	VPBROADCASTD (AX), Z0
	XORL         DX, DX

loop:
	MOVWLZX   (BX), AX
	KMOVW     AX, K1
	VMOVDQA32 Z0, Z1
	VPEXPANDD (SI)(DX*4), K1, Z1
	VMOVDQU32 Z1, (DI)
	POPCNTL   AX, AX
	ADDQ      AX, DX
	ADDQ      $2, BX
	ADDQ      $64, DI
	SUBQ      $16, CX
	JNZ       loop

	MOVQ DX, ret+40(FP)
	VZEROUPPER
	RET

// func spread64AVX512(dst, src unsafe.Pointer, valid *uint64, n int, filler unsafe.Pointer) int
TEXT ·spread64AVX512(SB), NOSPLIT, $0-48
	MOVQ         dst+0(FP), DI
	MOVQ         src+8(FP), SI
	MOVQ         valid+16(FP), BX
	MOVQ         n+24(FP), CX
	MOVQ         filler+32(FP), AX
	VPBROADCASTQ (AX), Z0
	XORL         DX, DX

loop:
	MOVBLZX   (BX), AX
	KMOVW     AX, K1
	VMOVDQA64 Z0, Z1
	VPEXPANDQ (SI)(DX*8), K1, Z1
	VMOVDQU64 Z1, (DI)
	POPCNTL   AX, AX
	ADDQ      AX, DX
	INCQ      BX
	ADDQ      $64, DI
	SUBQ      $8, CX
	JNZ       loop

	MOVQ DX, ret+40(FP)
	VZEROUPPER
	RET
