package verify

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math/rand/v2"

	"github.com/culvert-sync/culvert/internal/spool"
)

const (
	bufferSize = 64 << 10
	sampleSize = 4096 // keys of each side
)

// tempFile holds records.
type tempFile struct {
	file *spool.TempFile
	out  *bufio.Writer
	size int64
}

func newTempFile() (*tempFile, error) {
	file, err := spool.NewTempFile()
	if err != nil {
		return nil, err
	}
	return &tempFile{file: file, out: bufio.NewWriterSize(file, bufferSize)}, nil
}

// remove has nothing to report: the file is of no more use.
func (f *tempFile) remove() { _ = f.file.Close() }

func (f *tempFile) write(r *record) error {
	n, err := f.out.Write(r.appendTo(f.out.AvailableBuffer()))
	f.size += int64(n)
	return spool.TempError(err)
}

// section returns a reader of the records between two sizes that the file had.
func (f *tempFile) section(from, to int64, buffer int) (*bufio.Reader, error) {
	return bufio.NewReaderSize(io.NewSectionReader(f.file, from, to-from), buffer), spool.TempError(f.out.Flush())
}

// tape holds the records of one side, and an even sample of them.
type tape struct {
	file   *tempFile
	count  int64
	sample []record
	random *rand.Rand
}

func newTape() (*tape, error) {
	file, err := newTempFile()
	// Seeded, so that the same rows give the same ranges.
	return &tape{file: file, random: rand.New(rand.NewPCG(1, 1))}, err
}

func (s *tape) add(r *record) error {
	if s.count++; s.count <= sampleSize {
		s.sample = append(s.sample, r.clone())
	} else if at := s.random.Int64N(s.count); at < sampleSize {
		s.sample[at] = r.clone()
	}
	return s.file.write(r)
}

// each visits the records in the order that they were added. A record lasts only for its visit.
func (s *tape) each(ctx context.Context, visit func(*record) error) error {
	in, err := s.file.section(0, s.file.size, bufferSize)
	var r record
	for n := 0; err == nil; n++ {
		if n%sampleSize == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if err = r.readFrom(in); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return spool.TempError(err)
		}
		err = visit(&r)
	}
	return err
}
