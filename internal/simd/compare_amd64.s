//go:build !purego

#include "textflag.h"

// In every kernel DI walks the mask up to CX, and SI walks the values.
#define MASK_END LEAQ (DI)(CX*8), CX

// NEXT advances past some bytes of the mask and of the values, and loops or returns.
#define NEXT(maskBytes, valueBytes, loop) \
	ADDQ $maskBytes, DI; \
	ADDQ $valueBytes, SI; \
	CMPQ DI, CX; \
	JB   loop; \
	VZEROUPPER; \
	RET

// JOIN4 stores the sign bits of two vectors of four int64 as one byte, inverted by R8.
#define JOIN4(low, high) \
	VMOVMSKPD low, AX; \
	VMOVMSKPD high, BX; \
	SHLL $4, BX; \
	ORL  BX, AX; \
	XORL R8, AX; \
	MOVB AX, (DI)

// AVX2 compares only signed numbers, so the range kernels flip the top bit of both sides.
TEXT ·between32(SB), NOSPLIT, $0-56
	MOVQ mask_base+0(FP), DI
	MOVQ mask_len+8(FP), CX
	MOVQ values_base+24(FP), SI
	MOVL lo+48(FP), AX
	MOVL span+52(FP), BX
	MASK_END
	CMPB ·useAVX512(SB), $0
	JNE  avx512
	BTCL $31, AX
	BTCL $31, BX
	VMOVD AX, X0
	VMOVD BX, X1
	VPBROADCASTD X0, Y0
	VPBROADCASTD X1, Y1

loop:
	VMOVDQU (SI), Y2
	VPSUBD Y0, Y2, Y2
	VPCMPGTD Y1, Y2, Y2
	VMOVMSKPS Y2, AX
	NOTL AX
	MOVB AX, (DI)
	NEXT(1, 32, loop)

avx512:
	VPBROADCASTD AX, Z0
	VPBROADCASTD BX, Z1

wide:
	VMOVDQU32 (SI), Z2
	VMOVDQU32 64(SI), Z3
	VPSUBD Z0, Z2, Z2
	VPSUBD Z0, Z3, Z3
	VPCMPUD $2, Z1, Z2, K1
	VPCMPUD $2, Z1, Z3, K2
	KMOVW K1, (DI)
	KMOVW K2, 2(DI)
	NEXT(4, 128, wide)

TEXT ·between64(SB), NOSPLIT, $0-64
	MOVQ mask_base+0(FP), DI
	MOVQ mask_len+8(FP), CX
	MOVQ values_base+24(FP), SI
	MOVQ lo+48(FP), AX
	MOVQ span+56(FP), BX
	MASK_END
	CMPB ·useAVX512(SB), $0
	JNE  avx512
	BTCQ $63, AX
	BTCQ $63, BX
	VMOVQ AX, X0
	VMOVQ BX, X1
	VPBROADCASTQ X0, Y0
	VPBROADCASTQ X1, Y1
	MOVL $0xff, R8

loop:
	VMOVDQU (SI), Y2
	VMOVDQU 32(SI), Y3
	VPSUBQ Y0, Y2, Y2
	VPSUBQ Y0, Y3, Y3
	VPCMPGTQ Y1, Y2, Y2
	VPCMPGTQ Y1, Y3, Y3
	JOIN4(Y2, Y3)
	NEXT(1, 64, loop)

avx512:
	VPBROADCASTQ AX, Z0
	VPBROADCASTQ BX, Z1

wide:
	VMOVDQU64 (SI), Z2
	VMOVDQU64 64(SI), Z3
	VPSUBQ Z0, Z2, Z2
	VPSUBQ Z0, Z3, Z3
	VPCMPUQ $2, Z1, Z2, K1
	VPCMPUQ $2, Z1, Z3, K2
	KMOVB K1, (DI)
	KMOVB K2, 1(DI)
	NEXT(2, 128, wide)

// In the two-column kernels DX is the distance from a to b.
TEXT ·compare32(SB), NOSPLIT, $0-73
	MOVQ mask_base+0(FP), DI
	MOVQ mask_len+8(FP), CX
	MOVQ a_base+24(FP), SI
	MOVQ b_base+48(FP), DX
	SUBQ SI, DX
	MASK_END
	CMPB equal+72(FP), $0
	JNE  same

less:
	VMOVDQU (SI)(DX*1), Y0
	VPCMPGTD (SI), Y0, Y0
	VMOVMSKPS Y0, AX
	MOVB AX, (DI)
	NEXT(1, 32, less)

same:
	VMOVDQU (SI)(DX*1), Y0
	VPCMPEQD (SI), Y0, Y0
	VMOVMSKPS Y0, AX
	MOVB AX, (DI)
	NEXT(1, 32, same)

TEXT ·compare64(SB), NOSPLIT, $0-73
	MOVQ mask_base+0(FP), DI
	MOVQ mask_len+8(FP), CX
	MOVQ a_base+24(FP), SI
	MOVQ b_base+48(FP), DX
	SUBQ SI, DX
	MASK_END
	XORL R8, R8
	CMPB equal+72(FP), $0
	JNE  same

less:
	VMOVDQU (SI)(DX*1), Y0
	VMOVDQU 32(SI)(DX*1), Y1
	VPCMPGTQ (SI), Y0, Y0
	VPCMPGTQ 32(SI), Y1, Y1
	JOIN4(Y0, Y1)
	NEXT(1, 64, less)

same:
	VMOVDQU (SI)(DX*1), Y0
	VMOVDQU 32(SI)(DX*1), Y1
	VPCMPEQQ (SI), Y0, Y0
	VPCMPEQQ 32(SI), Y1, Y1
	JOIN4(Y0, Y1)
	NEXT(1, 64, same)

// The table is read as 32-bit words. One of up to 512 bits stays in a register.
TEXT ·lookupBits(SB), NOSPLIT, $0-64
	MOVQ mask_base+0(FP), DI
	MOVQ mask_len+8(FP), CX
	MOVQ codes_base+24(FP), SI
	MOVQ table+48(FP), DX
	MOVL base+56(FP), AX
	MOVL last+60(FP), BX
	MASK_END
	CMPB ·useAVX512(SB), $0
	JNE  avx512
	VMOVD AX, X0
	VMOVD BX, X1
	VPBROADCASTD X0, Y0
	VPBROADCASTD X1, Y1
	VPCMPEQD Y2, Y2, Y2
	VPSRLD $27, Y2, Y2

loop:
	VMOVDQU (SI), Y3
	VPSUBD Y0, Y3, Y3
	VPMINUD Y1, Y3, Y3
	VPSRLD $5, Y3, Y4
	VPCMPEQD Y5, Y5, Y5
	VPXOR Y6, Y6, Y6
	VPGATHERDD Y5, (DX)(Y4*4), Y6
	VPANDN Y2, Y3, Y3
	VPSLLVD Y3, Y6, Y6
	VMOVMSKPS Y6, AX
	MOVB AX, (DI)
	NEXT(1, 32, loop)

avx512:
	VPBROADCASTD AX, Z0
	VPBROADCASTD BX, Z1
	MOVL $1, AX
	VPBROADCASTD AX, Z2
	CMPL BX, $512
	JAE  gather
	INCL BX
	SHRL $5, BX
	MOVL $-1, AX
	BZHIL BX, AX, AX
	KMOVW AX, K1
	VMOVDQU32.Z (DX), K1, Z7

permute:
	VMOVDQU32 (SI), Z3
	VPSUBD Z0, Z3, Z3
	VPMINUD Z1, Z3, Z3
	VPSRLD $5, Z3, Z4
	VPERMD Z7, Z4, Z6
	VPROLVD Z3, Z2, Z3
	VPTESTMD Z3, Z6, K1
	KMOVW K1, (DI)
	NEXT(2, 64, permute)

gather:
	VMOVDQU32 (SI), Z3
	VPSUBD Z0, Z3, Z3
	VPMINUD Z1, Z3, Z3
	VPSRLD $5, Z3, Z4
	KXNORW K0, K0, K2
	VPXOR X6, X6, X6
	VPGATHERDD (DX)(Z4*4), K2, Z6
	VPROLVD Z3, Z2, Z3
	VPTESTMD Z3, Z6, K1
	KMOVW K1, (DI)
	NEXT(2, 64, gather)

// MATCH4 sets each int64 of result that belongs to a matching one of four views.
#define MATCH4(offset, result) \
	VPXOR offset(SI), Y0, Y3; \
	VPXOR (offset+32)(SI), Y0, Y4; \
	VPAND Y1, Y3, Y3; \
	VPAND Y1, Y4, Y4; \
	VPUNPCKLQDQ Y4, Y3, result; \
	VPUNPCKHQDQ Y4, Y3, Y3; \
	VPOR Y3, result, result; \
	VPCMPEQQ Y2, result, result; \
	VPERMQ $0xd8, result, result

TEXT ·matchViews(SB), NOSPLIT, $0-64
	MOVQ mask_base+0(FP), DI
	MOVQ mask_len+8(FP), CX
	MOVQ views_base+24(FP), SI
	MOVQ want+48(FP), AX
	MOVQ care+56(FP), BX
	MASK_END
	VBROADCASTI128 (AX), Y0
	VBROADCASTI128 (BX), Y1
	VPXOR Y2, Y2, Y2
	XORL R8, R8

loop:
	MATCH4(0, Y5)
	MATCH4(64, Y6)
	JOIN4(Y5, Y6)
	NEXT(1, 128, loop)

// TEXT_OF points R8 at the text of the view at SI, and sets R9 to the number of
// places where the needle could start. It jumps to skip if there are none.
#define TEXT_OF(skip) \
	MOVL (SI), R9; \
	LEAQ 4(SI), R8; \
	CMPL R9, $12; \
	CMOVQHI 8(SI), R8; \
	SUBQ R10, R9; \
	JLE  skip

// MARK_ROW sets the bit of row DX.
#define MARK_ROW \
	MOVQ DX, AX; \
	SHRQ $6, AX; \
	MOVQ (DI)(AX*8), BX; \
	BTSQ DX, BX; \
	MOVQ BX, (DI)(AX*8)

#define NEXT_ROW(loop) \
	ADDQ $16, SI; \
	INCQ DX; \
	CMPQ DX, CX; \
	JB   loop; \
	VZEROUPPER; \
	RET

// R10 and R11 are the offsets of the needle's last and middle bytes. AVX-512 masks
// its loads. AVX2 reads past the end of a string if that stays within the page,
// and otherwise marks the string unread.
TEXT ·mayContain(SB), NOSPLIT, $0-59
	MOVQ mask_base+0(FP), DI
	MOVQ views_base+24(FP), SI
	MOVQ views_len+32(FP), CX
	MOVQ span+48(FP), R10
	MOVQ R10, R11
	SHRQ $1, R11
	XORL DX, DX
	MOVQ $-1, R12
	CMPB ·useAVX512(SB), $0
	JNE  avx512
	VPBROADCASTB first+56(FP), Y0
	VPBROADCASTB middle+57(FP), Y1
	VPBROADCASTB last+58(FP), Y2

row:
	TEXT_OF(next)

block:
	MOVL $32, BX
	CMPQ R9, BX
	JGE  search
	MOVQ R9, BX
	LEAQ (R8)(R10*1), AX
	ANDL $4095, AX
	CMPL AX, $(4096-32)
	JA   found

search:
	VPCMPEQB (R8), Y0, Y3
	VPCMPEQB (R8)(R11*1), Y1, Y4
	VPCMPEQB (R8)(R10*1), Y2, Y5
	VPAND Y4, Y3, Y3
	VPAND Y5, Y3, Y3
	VPMOVMSKB Y3, AX
	BZHIQ BX, AX, AX
	JNZ  found
	ADDQ $32, R8
	SUBQ $32, R9
	JG   block

next:
	NEXT_ROW(row)

found:
	MARK_ROW
	JMP next

avx512:
	VPBROADCASTB first+56(FP), Z0
	VPBROADCASTB middle+57(FP), Z1
	VPBROADCASTB last+58(FP), Z2

wideRow:
	TEXT_OF(wideNext)

wideBlock:
	MOVL $64, BX
	CMPQ R9, BX
	CMOVQLT R9, BX
	BZHIQ BX, R12, AX
	KMOVQ AX, K1
	VPCMPEQB (R8), Z0, K1, K2
	VPCMPEQB (R8)(R11*1), Z1, K2, K2
	VPCMPEQB (R8)(R10*1), Z2, K1, K3
	KTESTQ K2, K3
	JNZ  wideFound
	ADDQ $64, R8
	SUBQ $64, R9
	JG   wideBlock

wideNext:
	NEXT_ROW(wideRow)

wideFound:
	MARK_ROW
	JMP wideNext

// A byte starts a character if, as a signed number, it is above -65.
TEXT ·countCharacters(SB), NOSPLIT, $0-48
	MOVQ counts_base+0(FP), DI
	MOVQ counts_len+8(FP), CX
	MOVQ views_base+24(FP), SI
	XORL DX, DX
	XORL R10, R10
	MOVQ $-1, R12
	MOVL $-65, AX
	VPBROADCASTB AX, Z0

row:
	XORL R11, R11
	TEXT_OF(next)

block:
	MOVL $64, BX
	CMPQ R9, BX
	CMOVQLT R9, BX
	BZHIQ BX, R12, AX
	KMOVQ AX, K1
	VPCMPB $1, (R8), Z0, K1, K2
	KMOVQ K2, AX
	POPCNTQ AX, AX
	ADDL AX, R11
	ADDQ $64, R8
	SUBQ $64, R9
	JG   block

next:
	MOVL R11, (DI)(DX*4)
	NEXT_ROW(row)

// DX is where the next row number goes. Each step stores a whole vector and keeps
// as many numbers as it had bits.
TEXT ·maskRows(SB), NOSPLIT, $0-56
	MOVQ dst_base+0(FP), DX
	MOVQ mask_base+24(FP), DI
	MOVQ mask_len+32(FP), CX
	MOVQ positions+48(FP), R8
	MASK_END
	CMPB ·useAVX512(SB), $0
	JNE  avx512
	VPXOR Y0, Y0, Y0
	MOVL $8, AX
	VMOVD AX, X1
	VPBROADCASTD X1, Y1

loop:
	MOVBLZX (DI), AX
	VPMOVZXBD (R8)(AX*8), Y2
	VPADDD Y0, Y2, Y2
	VMOVDQU Y2, (DX)
	POPCNTL AX, AX
	LEAQ (DX)(AX*4), DX
	VPADDD Y1, Y0, Y0
	NEXT(1, 0, loop)

avx512:
	MOVQ $0x0706050403020100, AX
	MOVQ $0x0f0e0d0c0b0a0908, BX
	VMOVQ AX, X0
	VPINSRQ $1, BX, X0, X0
	VPMOVZXBD X0, Z0
	MOVL $16, AX
	VPBROADCASTD AX, Z1

wide:
	MOVWLZX (DI), AX
	KMOVW AX, K1
	VPCOMPRESSD.Z Z0, K1, Z2
	VMOVDQU32 Z2, (DX)
	POPCNTL AX, AX
	LEAQ (DX)(AX*4), DX
	VPADDD Z1, Z0, Z0
	NEXT(2, 0, wide)

TEXT ·maskFromBytes(SB), NOSPLIT, $0-48
	MOVQ mask_base+0(FP), DI
	MOVQ mask_len+8(FP), CX
	MOVQ flags_base+24(FP), SI
	MASK_END
	VPXOR Y0, Y0, Y0

loop:
	VPCMPEQB (SI), Y0, Y1
	VPMOVMSKB Y1, AX
	NOTL AX
	MOVL AX, (DI)
	NEXT(4, 32, loop)

TEXT ·bytesFromMask(SB), NOSPLIT, $0-48
	MOVQ mask_base+0(FP), DI
	MOVQ mask_len+8(FP), CX
	MOVQ flags_base+24(FP), SI
	MASK_END
	MOVQ $0x8040201008040201, R9
	MOVQ $0x0101010101010101, R8

	// The product has bit i at the top of byte 7-i.
loop:
	MOVBLZX (DI), AX
	IMULQ R9, AX
	SHRQ $7, AX
	ANDQ R8, AX
	BSWAPQ AX
	MOVQ AX, (SI)
	NEXT(1, 8, loop)
