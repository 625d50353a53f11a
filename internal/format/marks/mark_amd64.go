package marks

import "golang.org/x/sys/cpu"

func mark(dst, text []byte, set *Set) {
	if !cpu.X86.HasAVX2 {
		markPortably(dst, text, set)
		return
	}
	markAVX2(dst[:len(text)/8], text, set)
}

//go:noescape
func markAVX2(dst, text []byte, set *Set)
