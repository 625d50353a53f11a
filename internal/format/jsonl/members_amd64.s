#include "go_asm.h"
#include "textflag.h"

// REPEAT fills a vector with a byte.
#define REPEAT(value, x, y) \
	MOVL         $value, AX; \
	VMOVD        AX, x;      \
	VPBROADCASTB x, y

// func plainMembersAVX2(text []byte, pos int, previous *key, cells []scalar.Cell) (next int, last *key)
//
// This is plainMembersPortably. SI is the text, R8 its length, R9 pos, R10 previous and R11 the key.
// The cell runs from BX to CX, R13 is 1 if it is quoted, and DX is where the value ends.
TEXT ·plainMembersAVX2(SB), NOSPLIT, $0-80
	MOVQ text_base+0(FP), SI
	MOVQ text_len+8(FP), R8
	MOVQ pos+24(FP), R9
	MOVQ previous+32(FP), R10
	MOVQ cells_base+40(FP), DI
	REPEAT(0x22, X8, Y8)   // quote
	REPEAT(0x5c, X9, Y9)   // backslash
	REPEAT(0x0a, X10, Y10) // line break
	REPEAT(0x30, X11, Y11) // '0'
	REPEAT(9, X12, Y12)

member:
	MOVQ      key_next(R10), R11
	TESTQ     R11, R11
	JZ        done
	LEAQ      const_reach(R9), AX
	CMPQ      AX, R8
	JGT       done
	MOVL      key_plainBytes(R11), CX
	TESTL     CX, CX
	JZ        done
	VMOVDQU   (SI)(R9*1), Y0
	VPCMPEQB  key_head(R11), Y0, Y0
	VPMOVMSKB Y0, AX
	ANDNL     CX, AX, AX
	JNZ       done
	MOVQ      key_spelling+8(R11), BX
	ADDQ      R9, BX
	XORL      R13, R13
	MOVL      (SI)(BX*1), AX
	CMPB      AX, $0x22
	JEQ       string
	CMPB      AX, $'9'
	JHI       word

	// R12 has a bit for each byte that is no digit, and for all beyond the vector.
	VMOVDQU   (SI)(BX*1), Y0
	VPSUBB    Y11, Y0, Y0
	VPMINUB   Y12, Y0, Y1
	VPCMPEQB  Y0, Y1, Y0
	VPMOVMSKB Y0, R12
	NOTQ      R12
	XORL      DX, DX // the place of the first digit
	CMPB      AX, $'-'
	SETEQ     DX
	XORQ      DX, R12
	TZCNTQ    R12, CX
	ADDQ      BX, DX
	ADDQ      BX, CX
	LEAQ      1(DX), AX
	CMPQ      CX, AX
	JLT       done
	JEQ       fraction
	CMPB      (SI)(DX*1), $'0'
	JEQ       done

fraction:
	CMPB   (SI)(CX*1), $'.'
	JNE    number
	LEAQ   1(CX), AX
	BLSRQ  R12, R12
	TZCNTQ R12, CX
	ADDQ   BX, CX
	CMPQ   CX, AX
	JEQ    done

number:
	MOVQ CX, DX
	LEAQ const_vector(BX), AX
	CMPQ CX, AX
	JLT  delimiter
	JMP  done

word:
	LEAQ 4(BX), DX
	MOVQ BX, CX
	CMPL AX, $0x6c6c756e // null
	JEQ  delimiter
	MOVQ DX, CX
	CMPL AX, $0x65757274 // true
	JEQ  delimiter
	CMPL AX, $0x736c6166 // fals
	JNE  done
	CMPB (SI)(DX*1), $'e'
	JNE  done
	INCQ DX
	INCQ CX
	JMP  delimiter

longer:
	ADDQ $const_vector, CX
	LEAQ const_vector+2(CX), AX
	CMPQ AX, R8
	JLE  search
	JMP  done

string:
	INCL R13
	INCQ BX
	MOVQ BX, CX

search:
	VMOVDQU   (SI)(CX*1), Y0
	VPCMPEQB  Y8, Y0, Y1
	VPCMPEQB  Y9, Y0, Y2
	VPCMPEQB  Y10, Y0, Y0
	VPOR      Y1, Y2, Y1
	VPOR      Y1, Y0, Y0
	VPMOVMSKB Y0, AX
	TZCNTL    AX, AX
	JCS       longer
	ADDQ      AX, CX
	CMPB      (SI)(CX*1), $0x22
	JNE       done
	LEAQ      1(CX), DX

delimiter:
	MOVWLZX (SI)(DX*1), R12
	CMPB    R12, $','
	JEQ     note
	CMPB    R12, $'}'
	JNE     done

note:
	MOVQ   key_column(R11), AX
	TESTQ  AX, AX
	JS     noted
	IMUL3Q $const_cellSize, AX, AX
	ADDQ   DI, AX
	CMPQ   const_cellStart(AX), $0
	JNE    done
	MOVQ   BX, const_cellStart(AX)
	MOVQ   CX, const_cellEnd(AX)
	MOVB   R13, const_cellQuoted(AX)
	MOVQ   key_value(R11), BX
	ANDB   valueReader_quotesMatter(BX), R13
	MOVB   R13, const_cellEscaped(AX)

noted:
	LEAQ 1(DX), R9
	MOVQ R11, R10
	CMPB R12, $'}'
	JEQ  closed
	CMPL R12, $0x202c // a comma and a space
	JNE  member
	INCQ R9
	JMP  member

closed:
	XORL R10, R10

done:
	VZEROUPPER
	MOVQ R9, next+64(FP)
	MOVQ R10, last+72(FP)
	RET
