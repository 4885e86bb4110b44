//go:build !purego

#include "textflag.h"

// Columns compress to elements of a few bytes each, so a decoder that finds one
// element after another spends its time waiting, or on mispredicted branches. This
// one takes sixteen at once, in three stages:
//
//  find: every byte of a 64-byte window is taken for a tag, and pointed at the tag
//        that would follow. Composing the pointers with themselves gives the real tags.
//  plan: their lengths and sources are worked out, and checked, in vector lanes.
//  move: the bytes are moved, in order.
//
// Each stage is one long chain of dependent instructions. So a turn of the loop
// finds one window, plans the one before, and moves the one before that.

// The frame, at R11, holds the plan of the window to be moved.
#define SOURCES 0    // 16 addresses
#define SHUFFLES 128 // 16 offsets into the table of shuffles

// BX says how to move it.
#define NOTHING_FOUND $0
#define NOTHING_PLANNED $1
#define BY_COPY $2
#define BY_SHIFT $3

// ADVANCE moves DI by the next length in R13.
#define ADVANCE \
	MOVBLZX R13, DX \
	SHRQ    $8, R13 \
	ADDQ    DX, DI

// COPY moves an element of up to 32 bytes that does not overlap its source.
#define COPY(i) \
	MOVQ    (SOURCES+8*i)(R11), AX \
	VMOVDQU (AX), Y0               \
	VMOVDQU Y0, (DI)               \
	ADVANCE

// SHIFT pushes any element into Z0, which holds the last 64 bytes of output. Close
// copies then never load what was just stored, which would stall.
#define SHIFT(i) \
	MOVL      (SHUFFLES+4*i)(R11), DX \
	MOVQ      (SOURCES+8*i)(R11), AX  \
	VMOVDQU64 (R12)(DX*1), Z3         \
	VPERMT2B  (AX), Z3, Z0            \
	ADVANCE                           \
	VMOVDQU64 Z0, -64(DI)

// SIXTEEN takes a step for each of the lengths in X9.
#define SIXTEEN(step) \
	VMOVQ   X9, R13; \
	step(0); step(1); step(2); step(3); step(4); step(5); step(6); step(7); \
	VPEXTRQ $1, X9, R13; \
	step(8); step(9); step(10); step(11); step(12); step(13); step(14); step(15)

#define SPLAT(value, register) \
	MOVL         $value, AX \
	VPBROADCASTD AX, register

#define MASK(value, register) \
	MOVQ  $value, AX \
	KMOVQ AX, register

// func unsnappyAVX512(dst, src []byte, written, read int, shuffles *[65][128]uint8) (nowWritten, nowRead int)
TEXT ·unsnappyAVX512(SB), NOSPLIT, $256-88
	MOVQ dst_base+0(FP), R8
	MOVQ dst_len+8(FP), R9
	MOVQ src_base+24(FP), SI
	MOVQ src_len+32(FP), R10
	MOVQ written+48(FP), DI
	MOVQ shuffles+64(FP), R12
	LEAQ -1088(R8)(R9*1), R9  // up to here there is room for any window's output
	LEAQ -128(SI)(R10*1), R10 // a window starts before here
	ADDQ read+56(FP), SI
	LEAQ 63(SP), R11
	ANDQ $-64, R11
	MOVL NOTHING_FOUND, BX

	VPBROADCASTD DI, Z14     // the output before the window being planned
	ADDQ         R8, DI
	VPBROADCASTQ R8, Z31
	VMOVDQU64    (R12), Z16  // 0, 1, … 63
	VPXORD       Z17, Z17, Z17
	SPLAT(0x03030303, Z18)
	SPLAT(0x3f3f3f3f, Z19)
	SPLAT(0x40030202, Z20)   // an element's size by its kind, less a literal's length
	SPLAT(0x3d3d3d3d, Z21)   // the last place that an element may end
	SPLAT(0x03020100, Z22)
	SPLAT(1, Z23)
	SPLAT(3, Z25)
	SPLAT(7, Z27)
	SPLAT(32, Z30)
	SPLAT(63, Z26)
	SPLAT(0xff, Z29)
	SPLAT(0xffff, Z28)
	MASK(0xf0f0f0f0f0f0f0f0, K4) // the lanes whose number has bit 0, 1, 2 and 3
	MASK(0xff00ff00ff00ff00, K5)
	MASK(0xffff0000ffff0000, K6)
	MASK(0xffffffff00000000, K7)

find:
	PREFETCHT0 1024(SI)
	PREFETCHT0 1024(DI)
	PREFETCHT0 1088(DI)

	// Z2 points each byte at the next tag, or at itself if its element does not fit
	// in the window. A long literal, or a copy with a long offset, never does.
	VMOVDQU64 (SI), Z0
	VPTESTNMB Z18, Z0, K1
	VPANDD    Z18, Z0, Z1
	VPSHUFB   Z1, Z20, Z1
	VPADDB    Z16, Z1, Z1
	VPSRLW    $2, Z0, Z2
	VPANDD    Z19, Z2, Z2
	VPADDB    Z2, Z1, K1, Z1
	VPCMPUB   $2, Z21, Z1, K1
	VPBLENDMB Z1, Z16, K1, Z2

	// Jump 2, 4, 8 and 16 tags. Each lane of Z11 takes the jumps that make its number.
	VPERMB   Z2, Z2, Z3
	VPERMB   Z3, Z3, Z4
	VPERMB   Z4, Z4, Z5
	VPERMB   Z5, Z5, Z6
	VMOVD    X6, CX
	MOVBLZX  CX, CX // the bytes consumed
	VPERMB.Z Z2, Z17, K4, Z11
	VPERMB   Z3, Z11, K5, Z11
	VPERMB   Z4, Z11, K6, Z11
	VPERMB   Z5, Z11, K7, Z11
	VPADDB   Z22, Z11, Z10
	VPERMB   Z0, Z10, Z10 // each tag with its operand
	CMPL     BX, NOTHING_FOUND
	JEQ      started

	// Plan the R15 bytes at R14, whose tags are Z12, at the places in Z13.
	// Z1 is the lengths, which are zero past the last element, and Z2 the offsets.
	VPSRLD       $24, Z13, Z8
	VPBROADCASTD R15, Z1
	VPCMPUD      $1, Z1, Z8, K1
	VPTESTMD     Z23, Z12, K3     // copies with one byte of offset
	VPTESTMD     Z25, Z12, K1, K2 // all copies
	VPSRLD       $2, Z12, Z1
	VPANDD       Z26, Z1, Z1
	VPSRLD       $3, Z1, Z3
	VPANDD       Z27, Z1, K3, Z1
	VPADDD       Z25, Z1, K3, Z1
	VPADDD.Z     Z23, Z1, K1, Z1
	VPSRLD       $8, Z12, Z2
	VPANDD       Z28, Z2, Z2
	VPSLLD       $8, Z3, Z3
	VPTERNLOGD   $0xec, Z29, Z3, K3, Z2 // Z2&0xff | Z3

	// Z3 is where each element ends in dst, and Z4 where a copy's source starts.
	VALIGND $15, Z17, Z1, Z3
	VPADDD  Z1, Z3, Z3
	VALIGND $14, Z17, Z3, Z4
	VPADDD  Z4, Z3, Z3
	VALIGND $12, Z17, Z3, Z4
	VPADDD  Z4, Z3, Z3
	VALIGND $8, Z17, Z3, Z4
	VPADDD  Z4, Z3, Z3
	VPADDD  Z14, Z3, Z3
	VPERMD  Z3, Z26, Z14
	VPADDD  Z1, Z2, Z4
	VPSUBD  Z4, Z3, Z4

	CMPL BX, BY_COPY
	JLT  moved
	JGT  shift
	SIXTEEN(COPY)

moved:
	// Stop before the planned window if it is empty, near an end, or invalid.
	TESTL     R15, R15
	JZ        done
	CMPQ      DI, R9
	JA        done
	LEAQ      (SI)(CX*1), AX
	CMPQ      AX, R10
	JAE       done
	VPSUBD    Z23, Z2, Z5
	VPORD     Z4, Z5, Z6
	VPCMPD    $1, Z17, Z6, K2, K1 // an offset of zero, or from before dst
	KORTESTW  K1, K1
	JNZ       done

	VPCMPUD  $1, Z1, Z2, K2, K1 // overlapping copies
	VPCMPUD  $6, Z30, Z1, K3    // long elements
	KORTESTW K1, K3
	JNZ      planShift
	VPCMPUD  $2, Z30, Z2, K2, K1 // close copies
	KMOVW    K1, AX
	POPCNTL  AX, AX
	CMPL     AX, $3
	JGT      planShift
	MOVL     BY_COPY, BX

planSources:
	VPMOVDB       Z1, X9
	VPADDD        Z23, Z8, Z8
	VPBLENDMD     Z4, Z8, K2, Z4
	VPBROADCASTQ  R14, Z5
	KSHIFTRW      $8, K2, K1
	VPBLENDMQ     Z31, Z5, K2, Z7
	VPBLENDMQ     Z31, Z5, K1, Z8
	VPMOVZXDQ     Y4, Z5
	VEXTRACTI64X4 $1, Z4, Y4
	VPMOVZXDQ     Y4, Z6
	VPADDQ        Z7, Z5, Z5
	VPADDQ        Z8, Z6, Z6
	VMOVDQA64     Z5, SOURCES(R11)
	VMOVDQA64     Z6, (SOURCES+64)(R11)

next:
	VMOVDQA64 Z10, Z12
	VMOVDQA64 Z11, Z13
	MOVQ      SI, R14
	MOVQ      CX, R15
	ADDQ      CX, SI
	JMP       find

started:
	MOVL NOTHING_PLANNED, BX
	JMP  next

shift:
	VMOVDQU64 -64(DI), Z0
	SIXTEEN(SHIFT)
	JMP       moved

planShift:
	VPCMPUD   $2, Z26, Z5, K2, K1 // copies from within Z0, which load from the window in vain
	KANDNW    K2, K1, K2
	VPSLLD.Z  $7, Z2, K1, Z5
	VPADDD    Z1, Z5, Z5
	VMOVDQA32 Z5, SHUFFLES(R11)
	MOVL      BY_SHIFT, BX
	JMP       planSources

done:
	SUBQ R8, DI
	SUBQ src_base+24(FP), R14
	MOVQ DI, nowWritten+72(FP)
	MOVQ R14, nowRead+80(FP)
	VZEROUPPER
	RET
