package jsonl

import (
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/culvert-sync/culvert/internal/format/scalar"
)

// The layout of a cell, for the assembly.
//
//nolint:unused // it reads them from go_asm.h
const (
	cellSize    = unsafe.Sizeof(scalar.Cell{})
	cellStart   = unsafe.Offsetof(scalar.Cell{}.Start)
	cellEnd     = unsafe.Offsetof(scalar.Cell{}.End)
	cellQuoted  = unsafe.Offsetof(scalar.Cell{}.Quoted)
	cellEscaped = unsafe.Offsetof(scalar.Cell{}.Escaped)
)

func plainMembers(text []byte, pos int, previous *key, cells []scalar.Cell) (int, *key) {
	if cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 {
		return plainMembersAVX2(text, pos, previous, cells)
	}
	return plainMembersPortably(text, pos, previous, cells)
}

func plainMembersAVX2(text []byte, pos int, previous *key, cells []scalar.Cell) (next int, last *key)
