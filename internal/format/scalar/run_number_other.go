//go:build !amd64

package scalar

func (*numbers) readMany(_ *cells, from int) int { return from }
