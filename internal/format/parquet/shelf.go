package parquet

import "sync"

const shelfBlock = 32 << 10

var shelfBlocks = sync.Pool{New: func() any { return new([shelfBlock]byte) }}

// shelf holds the finished pages of a row group, in blocks that the next one uses again.
type shelf struct {
	blocks []*[shelfBlock]byte
	free   []byte // of the last block
}

func (s *shelf) memory() int { return len(s.blocks) * shelfBlock }

// put copies data, and appends the pieces of the copy.
func (s *shelf) put(pieces [][]byte, data []byte) [][]byte {
	for len(data) > 0 {
		if len(s.free) == 0 {
			block := shelfBlocks.Get().(*[shelfBlock]byte)
			s.blocks, s.free = append(s.blocks, block), block[:]
		}
		n := copy(s.free, data)
		pieces, s.free, data = append(pieces, s.free[:n]), s.free[n:], data[n:]
	}
	return pieces
}

// clear ends the life of all pieces.
func (s *shelf) clear() {
	for _, block := range s.blocks {
		shelfBlocks.Put(block)
	}
	*s = shelf{}
}
