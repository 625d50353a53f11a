package scalar

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// readMany does what [numbers.readOne] does, from one row on and for as long as it can
// take each cell as one vector. It returns the row at which it stops.
func (r *numbers) readMany(of *cells, from int) int {
	cell := &of.all[from*of.stride]
	if !cpu.X86.HasAVX2 || cell.End-cell.Start > 16 {
		return from
	}
	return readDigitsAVX2(r, of.text, cell, uintptr(of.stride)*unsafe.Sizeof(*cell), from)
}

//go:noescape
func readDigitsAVX2(r *numbers, text []byte, cell *Cell, stride uintptr, from int) (to int)
