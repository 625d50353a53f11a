//go:build !amd64

package jsonl

import "github.com/culvert-sync/culvert/internal/format/scalar"

func plainMembers(text []byte, pos int, previous *key, cells []scalar.Cell) (int, *key) {
	return plainMembersPortably(text, pos, previous, cells)
}
