#include "go_asm.h"
#include "textflag.h"

// The 16 bytes at offset n have their last n set.
DATA lastBytes<>+16(SB)/8, $-1
DATA lastBytes<>+24(SB)/8, $-1
GLOBL lastBytes<>(SB), RODATA|NOPTR, $32

// REPEAT fills a vector with a 32-bit value.
#define REPEAT(value, vector) \
	MOVL         $value, AX; \
	VMOVD        AX, vector; \
	VPBROADCASTD vector, vector

// func readDigitsAVX2(r *numbers, text []byte, cell *Cell, stride uintptr, from int) (to int)
TEXT ·readDigitsAVX2(SB), NOSPLIT, $0-64
	MOVQ r+0(FP), R8
	MOVQ text_base+8(FP), SI
	MOVQ cell+32(FP), DI
	MOVQ from+48(FP), R9
	MOVQ numbers_digits(R8), R10
	MOVQ numbers_scales(R8), R11
	LEAQ lastBytes<>(SB), R12
	REPEAT(0x30303030, X8)  // '0'
	REPEAT(0x09090909, X9)
	REPEAT(0x010a010a, X10) // 10 and 1
	REPEAT(0x00010064, X11) // 100 and 1
	REPEAT(0x00012710, X12) // 10,000 and 1

cell:
	MOVQ Cell_Start(DI), AX
	MOVQ Cell_End(DI), BX
	MOVQ BX, CX
	SUBQ AX, CX
	JZ   empty
	CMPB Cell_Escaped(DI), $0
	JNE  done
	SUBQ $16, BX // the vector ends where the cell does
	JB   done

	// R13 is 1 after a minus, and CX counts the bytes that follow.
	XORL  R13, R13
	CMPB  (SI)(AX*1), $'-'
	SETEQ R13
	SUBQ  R13, CX
	JZ    done
	CMPQ  CX, $16
	JA    done

	// X0 has the values of those bytes, and DX a bit for each that is no digit.
	VMOVDQU   (SI)(BX*1), X0
	VPSUBB    X8, X0, X0
	VPAND     (R12)(CX*1), X0, X0
	VPMINUB   X9, X0, X1
	VPCMPEQB  X0, X1, X1
	VPMOVMSKB X1, DX
	XORL      $0xffff, DX
	JZ        sum

	// It must be one point, and not last. DX becomes the scale, and what precedes moves up.
	LEAL      -1(DX), AX
	TESTL     AX, DX
	JNZ       done
	BSFL      DX, DX
	ADDQ      DX, BX
	CMPB      (SI)(BX*1), $'.'
	JNE       done
	XORL      $15, DX
	JZ        done
	VPSLLDQ   $1, X0, X1
	VMOVDQU   (R12)(DX*1), X2
	VPBLENDVB X2, X0, X1, X0

sum:
	// Digits make pairs, pairs make fours, and fours make two halves of eight.
	VPMADDUBSW X10, X0, X0
	VPMADDWD   X11, X0, X0
	VPACKUSDW  X0, X0, X0
	VPMADDWD   X12, X0, X0
	VMOVQ      X0, BX
	MOVL       BX, AX
	SHRQ       $32, BX
	IMUL3Q     $100000000, AX, AX
	ADDQ       BX, AX
	CMPQ       AX, numbers_below(R8)(DX*8)
	JAE        done
	SUBQ       R13, AX // -x is ^(x-1), and minus zero borrows
	JB         done
	NEGQ       R13
	XORQ       R13, AX

store:
	MOVQ AX, (R10)(R9*8)
	MOVB DX, (R11)(R9*1)
	ADDQ stride+40(FP), DI
	INCQ R9
	CMPQ R9, numbers_digits+8(R8)
	JB   cell

done:
	MOVQ R9, to+56(FP)
	RET

empty:
	CMPB Cell_Quoted(DI), $0
	JNE  done
	MOVQ numbers_nulls(R8), AX
	MOVQ numbers_nulls+8(R8), BX
	MOVL R9, (AX)(BX*4)
	INCQ numbers_nulls+8(R8)
	XORL AX, AX
	XORL DX, DX
	JMP  store
