package verify

import (
	"bufio"
	"cmp"
	"container/heap"
	"errors"
	"io"
	"slices"

	"github.com/culvert-sync/culvert/internal/spool"
)

const (
	sortMemory = 16 << 20
	heldSize   = 96 // of a record in memory, besides its key and label
)

// sorter sorts any number of records in a fixed amount of memory. Those that
// compare equal keep their order.
type sorter struct {
	file   *tempFile
	memory int
	held   []ranked
	text   []byte  // their keys and labels
	ends   []int64 // of the sorted runs in the file
}

// ranked is a record with what decides between it and an equal one.
type ranked struct {
	record
	rank int
}

func (r *ranked) compare(o *ranked) int { return cmp.Or(r.record.compare(&o.record), r.rank-o.rank) }

func (s *sorter) add(r *record) error {
	held, start := ranked{*r, len(s.held)}, len(s.text)
	s.text = append(append(s.text, r.key...), r.label...)
	held.key, held.label = s.text[start:start+len(r.key)], s.text[start+len(r.key):]
	if s.held = append(s.held, held); len(s.text)+heldSize*len(s.held) < s.memory {
		return nil
	}
	return s.endRun()
}

func (s *sorter) endRun() error {
	slices.SortFunc(s.held, func(a, b ranked) int { return a.compare(&b) })
	for i := range s.held {
		if err := s.file.write(&s.held[i].record); err != nil {
			return err
		}
	}
	s.held, s.text, s.ends = s.held[:0], s.text[:0], append(s.ends, s.file.size)
	return nil
}

// each visits all the records in order. A record lasts only for its visit.
func (s *sorter) each(visit func(*record) error) error {
	if err := s.endRun(); err != nil {
		return err
	}
	s.held, s.text = nil, nil
	var open runs
	var start int64
	for i, end := range s.ends {
		if end == start {
			continue
		}
		in, err := s.file.section(start, end, min(bufferSize, max(s.memory/len(s.ends), 512)))
		if err != nil {
			return err
		}
		r := &run{ranked{rank: i}, in}
		if err := r.readFrom(in); err != nil {
			return spool.TempError(err)
		}
		heap.Push(&open, r)
		start = end
	}
	for len(open) > 0 {
		least := open[0]
		if err := visit(&least.record); err != nil {
			return err
		}
		switch err := least.readFrom(least.in); {
		case errors.Is(err, io.EOF):
			heap.Pop(&open)
		case err != nil:
			return spool.TempError(err)
		default:
			heap.Fix(&open, 0)
		}
	}
	return nil
}

// run is a sorted part of the file, with its next record.
type run struct {
	ranked
	in *bufio.Reader
}

// runs is a [heap.Interface].
type runs []*run

func (h *runs) Len() int           { return len(*h) }
func (h *runs) Less(i, j int) bool { return (*h)[i].compare(&(*h)[j].ranked) < 0 }
func (h *runs) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *runs) Push(r any)         { *h = append(*h, r.(*run)) }

func (h *runs) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
