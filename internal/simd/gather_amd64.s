//go:build !purego

#include "textflag.h"

DATA lanes<>+0(SB)/8, $0x0706050403020100
DATA lanes<>+8(SB)/8, $0x0f0e0d0c0b0a0908
GLOBL lanes<>(SB), RODATA|NOPTR, $16

// LOAD loads the i-th eight values of a window, where DX marks those that exist.
#define LOAD(i, register) \
	KMOVB       DX, K1                 \
	VMOVDQU64.Z (64*i)(SI), K1, register \
	SHRQ        $8, DX

// FROM32 sets Z2 to the values, among the 32 in Z16 to Z19, that Z1 numbers.
#define FROM32 \
	VPTESTMQ  Z24, Z1, K1          \
	KNOTB     K1, K2               \
	VMOVDQA64 Z1, Z2               \
	VPERMI2Q  Z17, Z16, K2, Z2     \
	VPERMI2Q  Z19, Z18, K1, Z2

// FROM64 goes on from there to the 32 in Z20 to Z23.
#define FROM64 \
	FROM32                     \
	VPTESTMQ  Z25, Z1, K3      \
	VPERMI2Q  Z21, Z20, K2, Z1 \
	VPERMI2Q  Z23, Z22, K1, Z1 \
	VMOVDQA64 Z1, K3, Z2

// SIXTEEN stores the values that Z0 numbers.
#define SIXTEEN(from) \
	VPMOVZXDQ     Y0, Z1           \
	from                           \
	VMOVDQU64     Z2, (DI)(AX*8)   \
	VEXTRACTI64X4 $1, Z0, Y0       \
	VPMOVZXDQ     Y0, Z1           \
	from                           \
	VMOVDQU64     Z2, 64(DI)(AX*8) \
	ADDQ          $16, AX          \
	CMPQ          AX, CX

// func gatherNear(dst, src []int64, rows []uint32) (done int)
TEXT ·gatherNear(SB), NOSPLIT, $0-80
	MOVQ         dst_base+0(FP), DI
	MOVQ         src_base+24(FP), SI
	MOVQ         src_len+32(FP), R8
	MOVQ         rows_base+48(FP), BX
	MOVQ         rows_len+56(FP), CX
	MOVL         $16, AX
	VPBROADCASTQ AX, Z24
	MOVL         $32, AX
	VPBROADCASTQ AX, Z25
	VPBROADCASTD AX, Z26
	XORL         AX, AX
	CMPQ         R8, $64
	JGT          large

	// All of src fits in registers.
	VPBROADCASTD R8, Z26
	MOVQ         $-1, DX
	BZHIQ        R8, DX, DX
	LOAD(0, Z16); LOAD(1, Z17); LOAD(2, Z18); LOAD(3, Z19)
	LOAD(4, Z20); LOAD(5, Z21); LOAD(6, Z22); LOAD(7, Z23)
	CMPQ         R8, $16
	JGT          small

#define FROM16 \
	VMOVDQA64 Z1, Z2 \
	VPERMI2Q  Z17, Z16, Z2

#define CHECK \
	VPCMPUD  $5, Z26, Z0, K1 \
	KORTESTW K1, K1          \
	JNZ      done

tiny:
	VMOVDQU32 (BX)(AX*4), Z0
	CHECK
	SIXTEEN(FROM16)
	JLT       tiny
	JMP       done

small:
	VMOVDQU32 (BX)(AX*4), Z0
	CHECK
	SIXTEEN(FROM64)
	JLT       small
	JMP       done

	// Each sixteen rows must lie within 32 of their first.
large:
	SUBQ $32, R8

window:
	MOVL        (BX)(AX*4), DX
	CMPQ        DX, R8
	JGT         done
	VMOVDQU32   (BX)(AX*4), Z0
	VPSUBD.BCST (BX)(AX*4), Z0, Z0
	CHECK
	VMOVDQU64   (SI)(DX*8), Z16
	VMOVDQU64   64(SI)(DX*8), Z17
	VMOVDQU64   128(SI)(DX*8), Z18
	VMOVDQU64   192(SI)(DX*8), Z19
	SIXTEEN(FROM32)
	JLT         window

done:
	MOVQ AX, done+72(FP)
	VZEROUPPER
	RET

// Sorted values, whose bits lie within one register, need no gather.
//
// func selectMembers(rows []uint32, values []int64, low int64, set []uint64) (kept int)
TEXT ·selectMembers(SB), NOSPLIT, $0-88
	MOVQ         rows_base+0(FP), DI
	MOVQ         values_base+24(FP), SI
	MOVQ         values_len+32(FP), CX
	MOVQ         set_base+56(FP), R8
	MOVQ         set_len+64(FP), R9
	VPBROADCASTQ low+48(FP), Z16
	MOVQ         R9, AX
	SHLQ         $6, AX
	DECQ         AX
	VPBROADCASTQ AX, Z17            // the last bit
	LEAQ         -16(R9)(R9*1), R9  // the last 32-bit word at which a register fits
	VPMOVZXBD    lanes<>(SB), Z18   // the rows
	VPADDD       Z18, Z18, Z19      // the low halves of two registers of 64-bit lanes
	MOVL         $16, AX
	VPBROADCASTD AX, Z20
	VPSRLD       $4, Z20, Z21       // 1
	XORL         BX, BX

loop:
	PREFETCHT0   1024(SI)
	PREFETCHT0   1088(SI)
	VMOVDQU64    (SI), Z0
	VMOVDQU64    64(SI), Z1
	VPSUBQ       Z16, Z0, Z0
	VPSUBQ       Z16, Z1, Z1
	VPMINUQ      Z17, Z0, Z0
	VPMINUQ      Z17, Z1, Z1
	VPERMT2D     Z1, Z19, Z0
	VPSRLD       $5, Z0, Z1
	VPBROADCASTD X1, Z2
	VPSUBD       Z2, Z1, Z2
	VPCMPUD      $5, Z20, Z2, K1
	KORTESTW     K1, K1
	JNZ          gather
	VMOVD        X1, AX
	CMPQ         AX, R9
	JGT          gather
	VPERMD       (R8)(AX*4), Z2, Z2

keep:
	VPRORVD       Z0, Z2, Z2
	VPTESTMD      Z21, Z2, K1
	VPCOMPRESSD.Z Z18, K1, Z3
	VMOVDQU32     Z3, (DI)(BX*4)
	KMOVW         K1, AX
	POPCNTL       AX, AX
	ADDQ          AX, BX
	VPADDD        Z20, Z18, Z18
	ADDQ          $128, SI
	SUBQ          $16, CX
	JNZ           loop

	MOVQ BX, kept+80(FP)
	VZEROUPPER
	RET

gather:
	KXNORW     K0, K0, K1
	VPXORD     Z2, Z2, Z2
	VPGATHERDD (R8)(Z1*4), K1, Z2
	JMP        keep
