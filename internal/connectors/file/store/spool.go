package store

import (
	"errors"
	"io"
	"sync"

	"github.com/culvert-sync/culvert/internal/spool"
)

const (
	spoolBlock  = 64 << 10
	spoolMemory = 96 << 20
)

// Spool holds bytes on their way to another machine: in memory up to a bound, and
// beyond it in one temporary file, which goes when it holds nothing. The zero value
// is ready to use.
type Spool struct {
	mu     sync.Mutex
	memory int
	spare  sync.Pool // of *[spoolBlock]byte

	file   *spool.TempFile
	blocks int64   // in the file
	free   []int64 // their offsets
}

// block is in memory, or else in the file.
type block struct {
	data   *[spoolBlock]byte
	file   *spool.TempFile
	offset int64
}

func (s *Spool) take(onDisk bool) (block, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !onDisk && s.memory < spoolMemory {
		s.memory += spoolBlock
		data, ok := s.spare.Get().(*[spoolBlock]byte)
		if !ok {
			data = new([spoolBlock]byte)
		}
		return block{data: data}, nil
	}
	if s.file == nil {
		f, err := spool.NewTempFile()
		if err != nil {
			return block{}, err
		}
		s.file = f
	}
	b := block{file: s.file, offset: s.blocks * spoolBlock}
	if last := len(s.free) - 1; last >= 0 {
		b.offset, s.free = s.free[last], s.free[:last]
	} else {
		s.blocks++
	}
	return b, nil
}

func (s *Spool) give(blocks []block) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range blocks {
		if b.data != nil {
			s.memory -= spoolBlock
			s.spare.Put(b.data)
		} else {
			s.free = append(s.free, b.offset)
		}
	}
	if s.file != nil && int64(len(s.free)) == s.blocks {
		_ = s.file.Close() // nothing in it is wanted
		s.file, s.blocks, s.free = nil, 0, nil
	}
}

// Scratch returns an empty buffer that takes no memory.
func (s *Spool) Scratch() *Buffer { return &Buffer{spool: s, onDisk: true} }

// Buffer is some bytes in a spool. It is written by one goroutine, and then read by any.
type Buffer struct {
	spool  *Spool
	onDisk bool

	mu     sync.RWMutex // an HTTP request that has failed may still be reading
	blocks []block
	size   int64
}

// Size returns how much was written.
func (b *Buffer) Size() int64 { return b.size }

func (b *Buffer) Write(p []byte) (n int, err error) {
	for n < len(p) {
		within := b.size % spoolBlock
		if within == 0 {
			next, err := b.spool.take(b.onDisk)
			if err != nil {
				return n, err
			}
			b.blocks = append(b.blocks, next)
		}
		last, piece := b.blocks[len(b.blocks)-1], p[n:min(len(p), n+int(spoolBlock-within))]
		if last.data != nil {
			copy(last.data[within:], piece)
		} else if _, err := last.file.WriteAt(piece, last.offset+within); err != nil {
			return n, spool.TempError(err)
		}
		n, b.size = n+len(piece), b.size+int64(len(piece))
	}
	return n, nil
}

// ReadAt implements [io.ReaderAt].
func (b *Buffer) ReadAt(p []byte, offset int64) (n int, err error) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for n < len(p) {
		if offset >= b.size {
			return n, io.EOF
		}
		if b.blocks == nil {
			return n, errors.New("the buffer was released")
		}
		from, within := b.blocks[offset/spoolBlock], offset%spoolBlock
		piece := p[n : n+int(min(int64(len(p)-n), spoolBlock-within, b.size-offset))]
		if from.data != nil {
			copy(piece, from.data[within:])
		} else if _, err := from.file.ReadAt(piece, from.offset+within); err != nil {
			return n, spool.TempError(err)
		}
		n, offset = n+len(piece), offset+int64(len(piece))
	}
	return n, nil
}

func (b *Buffer) reader() *io.SectionReader { return io.NewSectionReader(b, 0, b.size) }

// Finish lets a buffer stand in for an [Output].
func (*Buffer) Finish() error { return nil }

// Close does nothing, since the buffer may yet be read.
func (*Buffer) Close() error { return nil }

// Release gives the buffer's room back.
func (b *Buffer) Release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spool.give(b.blocks)
	b.blocks = nil
}
