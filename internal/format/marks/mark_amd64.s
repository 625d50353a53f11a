#include "textflag.h"

// MARK stores a bit for each of the 32 bytes at from that equals one in Y0 to Y3, or Y8.
#define MARK(from, to) \
	VMOVDQU   from, Y4;   \
	VPCMPEQB  Y0, Y4, Y5; \
	VPCMPEQB  Y1, Y4, Y6; \
	VPCMPEQB  Y2, Y4, Y7; \
	VPCMPEQB  Y8, Y4, Y9; \
	VPCMPEQB  Y3, Y4, Y4; \
	VPOR      Y9, Y7, Y7; \
	VPOR      Y5, Y6, Y5; \
	VPOR      Y7, Y4, Y4; \
	VPOR      Y5, Y4, Y4; \
	VPMOVMSKB Y4, AX;     \
	MOVL      AX, to

// func markAVX2(dst, text []byte, set *Set)
TEXT ·markAVX2(SB), NOSPLIT, $0-56
	MOVQ dst_base+0(FP), DI
	MOVQ text_base+24(FP), SI
	MOVQ text_len+32(FP), CX
	MOVQ set+48(FP), DX
	SHRQ $6, CX
	JZ   done

	VPBROADCASTB 0(DX), Y0
	VPBROADCASTB 1(DX), Y1
	VPBROADCASTB 2(DX), Y2
	VPBROADCASTB 3(DX), Y3
	VPBROADCASTB 4(DX), Y8

chunk:
	MARK(0(SI), 0(DI))
	MARK(32(SI), 4(DI))
	ADDQ $64, SI
	ADDQ $8, DI
	DECQ CX
	JNZ  chunk
	VZEROUPPER

done:
	RET
