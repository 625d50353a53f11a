// Package spool holds bytes that are written once and then read at random, in
// flat memory.
package spool

import (
	"bufio"
	"io"
)

const (
	// Memory is how many bytes are kept in memory. The rest go to a temporary file.
	Memory = 16 << 20

	pageSize  = 4 << 10
	pageCount = 256
)

// Spool is written to its end before it is read. The zero value is empty. It is
// used by one goroutine.
type Spool struct {
	head  []byte
	size  int64
	file  *TempFile
	out   *bufio.Writer
	pages []page // of the file, so that small reads need no system call
}

type page struct {
	number int64
	data   []byte
}

// Size returns how many bytes were written.
func (s *Spool) Size() int64 { return s.size }

func (s *Spool) Write(p []byte) (int, error) {
	kept := min(len(p), Memory-len(s.head))
	s.head, s.size = append(s.head, p[:kept]...), s.size+int64(len(p))
	if kept == len(p) {
		return kept, nil
	}
	if s.file == nil {
		file, err := NewTempFile()
		if err != nil {
			return kept, err
		}
		s.file, s.out, s.pages = file, bufio.NewWriterSize(file, 256<<10), make([]page, pageCount)
	}
	n, err := s.out.Write(p[kept:])
	return kept + n, TempError(err)
}

// ReadAt implements [io.ReaderAt].
func (s *Spool) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		switch at := offset + int64(n); {
		case at < 0 || at >= s.size:
			return n, io.EOF
		case at < Memory:
			n += copy(p[n:], s.head[at:])
		default:
			data, err := s.page((at - Memory) / pageSize)
			if err != nil {
				return n, TempError(err)
			}
			n += copy(p[n:], data[(at-Memory)%pageSize:])
		}
	}
	return n, nil
}

func (s *Spool) page(number int64) ([]byte, error) {
	p := &s.pages[number%pageCount]
	if len(p.data) > 0 && p.number == number {
		return p.data, nil
	}
	if err := s.out.Flush(); err != nil {
		return nil, err
	}
	if p.data == nil {
		p.data = make([]byte, pageSize)
	}
	p.number, p.data = number, p.data[:min(pageSize, s.size-Memory-number*pageSize)]
	_, err := s.file.ReadAt(p.data, number*pageSize)
	if err != nil {
		p.data = p.data[:0]
	}
	return p.data, err
}

// Close removes the temporary file, if there is one.
func (s *Spool) Close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}
