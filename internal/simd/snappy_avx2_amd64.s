//go:build !purego

#include "textflag.h"

// Without AVX-512, elements are taken one by one, but a literal and a copy run the same
// instructions: no branch depends on the kind, which cannot be predicted.

// The fields of a snappyTag.
#define TAG_MASK 0
#define TAG_OFFSET 2
#define TAG_LENGTH 4

// ELEMENT moves the element at SI, whose tag is AX, if one load and store can, and goes on
// to the next. Otherwise it leaves its length in BX and its offset in CX, and jumps.
// Both places where the next tag may be are loaded, since that is the loop's longest chain.
#define ELEMENT \
	MOVWLZX 1(SI), CX                 \
	ANDW    TAG_MASK(R12)(AX*8), CX   \
	ORW     TAG_OFFSET(R12)(AX*8), CX \
	MOVL    TAG_LENGTH(R12)(AX*8), BX \
	CMPL    CX, BX                    \
	JB      awkward                   \
	MOVQ    DI, DX                    \
	SUBQ    CX, DX                    \
	CMPQ    DX, R8                    \
	JLT     done                      \
	MOVL    AX, CX                    \
	SHRL    $2, CX                    \
	MOVBLZX 2(SI)(CX*1), R13          \
	LEAQ    1(SI), R14                \
	LEAQ    1(R14)(CX*1), CX          \
	ANDL    $3, AX                    \
	LEAQ    (R14)(AX*1), SI           \
	MOVBLZX (R14)(AX*1), AX           \
	CMOVLEQ R13, AX                   \
	CMOVQEQ CX, SI                    \
	CMOVQEQ R14, DX                   \
	VMOVDQU (DX), X0                  \
	VMOVDQU X0, (DI)                  \
	ADDQ    BX, DI

// func unsnappyAVX2(dst, src []byte, written, read int, tags *[256]snappyTag, shuffles *[65][128]uint8) (nowWritten, nowRead int)
TEXT ·unsnappyAVX2(SB), NOSPLIT, $0-96
	MOVQ dst_base+0(FP), R8
	MOVQ dst_len+8(FP), R9
	MOVQ src_base+24(FP), SI
	MOVQ src_len+32(FP), R10
	MOVQ written+48(FP), DI
	MOVQ tags+64(FP), R12
	MOVQ shuffles+72(FP), R11
	LEAQ -128(R8)(R9*1), R9   // up to here there is room for two elements, and their excess
	LEAQ -128(SI)(R10*1), R10
	ADDQ R8, DI
	ADDQ read+56(FP), SI

start:
	MOVBLZX (SI), AX

loop:
	CMPQ SI, R10
	JAE  done
	CMPQ DI, R9
	JAE  done
	ELEMENT
	ELEMENT
	JMP  loop

awkward:
	MOVWLZX BX, BX // the true length, or zero
	TESTL   BX, BX
	JZ      done
	ANDL    $3, AX
	JNZ     copy
	VMOVDQU 1(SI), Y0
	VMOVDQU 33(SI), Y1
	VMOVDQU Y0, (DI)
	VMOVDQU Y1, 32(DI)
	LEAQ    1(SI)(BX*1), SI
	ADDQ    BX, DI
	JMP     start

copy:
	CMPL  AX, $3
	JNE   check
	MOVL  1(SI), CX
	INCL  AX

check:
	MOVQ  DI, DX
	SUBQ  CX, DX
	CMPQ  DX, R8
	JLT   done
	TESTL CX, CX
	JZ    done
	LEAQ  1(SI)(AX*1), SI
	CMPL  CX, $16
	JBE   repeat
	VMOVDQU (DX), X0; VMOVDQU X0, (DI)
	VMOVDQU 16(DX), X0; VMOVDQU X0, 16(DI)
	CMPL  BX, $32
	JBE   copied
	VMOVDQU 32(DX), X0; VMOVDQU X0, 32(DI)
	VMOVDQU 48(DX), X0; VMOVDQU X0, 48(DI)

copied:
	ADDQ BX, DI
	JMP  start

	// A row of shuffles repeats the end of the last 64 bytes, and only its low bits count here.
repeat:
	SHLL           $7, CX
	VBROADCASTI128 -16(DI), Y0
	VPSHUFB        64(R11)(CX*1), Y0, Y1
	VPSHUFB        96(R11)(CX*1), Y0, Y0
	VMOVDQU        Y1, (DI)
	VMOVDQU        Y0, 32(DI)
	JMP            copied

done:
	SUBQ R8, DI
	SUBQ src_base+24(FP), SI
	MOVQ DI, nowWritten+80(FP)
	MOVQ SI, nowRead+88(FP)
	VZEROUPPER
	RET
