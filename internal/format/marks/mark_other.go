//go:build !amd64

package marks

func mark(dst, text []byte, set *Set) { markPortably(dst, text, set) }
