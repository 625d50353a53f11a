package parquet

import (
	"encoding/binary"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/culvert-sync/culvert/internal/table"
)

// slots is a run of rows seen from one place in the schema. A slot either
// reaches that place or stands for something null or empty above it.
type slots struct {
	defs, reps []uint8
	cells      []int32 // in the array at that place, for each slot that reaches it
}

// shredder splits the values of one type into stored columns.
type shredder struct {
	at       level // where the value is not null
	optional bool
	parts    []*shredder
	chunk    *chunk // for a value without parts
}

func (s *shredder) shred(ws *workspace, a arrow.Array, in slots, depth int) error {
	if s.optional {
		in = ws.slots[depth].present(a, in, uint8(s.at.def))
	}
	if s.chunk != nil {
		return s.chunk.add(ws, a, in)
	}
	if list, ok := a.(array.ListLike); ok {
		depth++
		in = ws.slots[depth].items(list, in, s.at)
	}
	for i, part := range s.parts {
		if err := part.shred(ws, table.Part(a, i), in, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// present raises to def the slots whose cells are not null, using out's memory.
func (out *slots) present(a arrow.Array, in slots, def uint8) slots {
	out.defs = resize(out.defs, len(in.defs))
	defs := out.defs
	switch {
	case a.NullN() == a.Len():
		return slots{defs: in.defs, reps: in.reps}
	case a.NullN() == 0 && len(in.cells) == len(in.defs):
		defs[0] = def
		for n := 1; n < len(defs); n *= 2 {
			copy(defs[n:], defs[:n])
		}
		return slots{defs, in.reps, in.cells}
	}
	out.cells = resize(out.cells, len(in.cells))
	valid, offset := a.NullBitmapBytes(), a.Data().Offset()
	cells, next, n := out.cells, 0, 0
	if unbroken(in) {
		next, n = out.presentWords(valid, offset, int(in.cells[0]), def)
	}
	for i := next; i < len(defs); i++ {
		d := in.defs[i]
		if d == def-1 {
			cell := in.cells[next]
			next++
			if len(valid) == 0 || bitutil.BitIsSet(valid, offset+int(cell)) {
				cells[n], d = cell, def
				n++
			}
		}
		defs[i] = d
	}
	return slots{defs, in.reps, cells[:n]}
}

// unbroken reports whether every slot reaches the place, and the cells follow each other.
func unbroken(s slots) bool {
	return len(s.cells) == len(s.defs) && int(s.cells[len(s.cells)-1]-s.cells[0]) == len(s.cells)-1
}

// presentWords does most of the work of present for unbroken slots, a word of the bitmap
// at a time. It returns how many slots it has done, and how many of them have a value.
func (out *slots) presentWords(valid []byte, offset, first int, def uint8) (done, n int) {
	const (
		step = 56 // the bits that a word has from any start in its first byte
		ones = 0x0101010101010101
	)
	defs, cells, absent := out.defs, out.cells, uint64(def-1)*ones
	for ; done+step <= len(defs); done += step {
		at := uint(offset + first + done)
		if int(at/8)+8 > len(valid) {
			break
		}
		word := binary.LittleEndian.Uint64(valid[at/8:]) >> (at % 8) & (1<<step - 1)
		for i, part := 0, (*[step]uint8)(defs[done:]); i < step; i += 8 {
			// Each byte keeps its own bit of the eight, which the addition carries to its top.
			spread := (word>>i&0xff*ones&0x8040201008040201 + 0x7f*ones) >> 7 & ones
			binary.LittleEndian.PutUint64(part[i:], absent+spread)
		}
		for cell := int32(first + done); word != 0; word &= word - 1 {
			cells[n] = cell + int32(bits.TrailingZeros64(word))
			n++
		}
	}
	return done, n
}

// items gives each item of the lists at this level a slot, using out's memory.
func (out *slots) items(a array.ListLike, in slots, at level) slots {
	defs, reps, cells := out.defs[:0], out.reps[:0], out.cells[:0]
	inside, next := at.repeated(), 0
	for i, def := range in.defs {
		var from, to int64
		if def == uint8(at.def) {
			from, to = a.ValueOffsets(int(in.cells[next]))
			next++
		}
		rep := in.reps[i]
		if from == to {
			defs, reps = append(defs, def), append(reps, rep)
		}
		for item := from; item < to; item++ {
			defs, reps, cells = append(defs, uint8(inside.def)), append(reps, rep), append(cells, int32(item))
			rep = uint8(inside.rep)
		}
	}
	*out = slots{defs, reps, cells}
	return *out
}
