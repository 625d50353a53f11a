package scalar

import (
	"encoding/binary"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/table"
)

// Run appends the cells of a column for as long as they are null or spelled in the usual
// way, and says how many it took. It gives each the value that the type's [Parser] would.
type Run func(into *table.ColumnBuilder, of cells) int

// NewRun returns the run of a type, or nil if it has none with these formats.
func NewRun(t table.Type, formats Formats) Run {
	switch {
	case formats.Survey != nil:
	case t.Kind == table.String:
		return stringRun
	case t.Kind == table.Boolean:
		return booleanRun
	case t.Kind.Numeric() && formats.Spelling.takesUsual(t.Kind):
		return numberRun(t)
	case t.Kind == table.Date && newLayouts(t.Kind, formats.Date, formats.Spelling).detects:
		return dateRun
	case t.Kind == table.Timestamp && newLayouts(t.Kind, formats.DateTime, formats.Spelling).detects:
		return timestampRun
	}
	return nil
}

// stringRun checks the encoding of all its values at once. If together they are
// UTF-8, and none starts inside a character, then each is.
func stringRun(into *table.ColumnBuilder, of cells) int {
	const short = 48 // to copy this many bytes is faster than to choose how many
	out, ends := into.TextRoom(of.rows)
	text, first, n := of.text, len(out), 0
	for ; n < len(ends); n++ {
		c := &of.all[n*of.stride]
		size := c.End - c.Start
		if c.Escaped || size > 0 && !utf8.RuneStart(text[c.Start]) {
			break
		}
		if c.null() {
			into.MarkNull(n)
		} else if size <= short && c.Start+short <= len(text) && len(out)+short <= cap(out) {
			to, from := (*[short]byte)(out[len(out):len(out)+short]), (*[short]byte)(text[c.Start:c.Start+short])
			*(*[16]byte)(to[:]) = [16]byte(from[:])
			*(*[16]byte)(to[16:]) = [16]byte(from[16:])
			*(*[16]byte)(to[32:]) = [16]byte(from[32:])
			out = out[:len(out)+size]
		} else {
			out = append(out, text[c.Start:c.End]...)
		}
		ends[n] = int32(len(out))
	}
	if into.KeepText(out, n); validUTF8(out[first:]) {
		return n
	}
	good := 0
	for ; validUTF8(out[first:ends[good]]); good++ {
		first = int(ends[good])
	}
	into.Truncate(into.Len() - n + good)
	return good
}

func booleanRun(into *table.ColumnBuilder, of cells) int {
	words := [2]uint64{'t' | 'r'<<8 | 'u'<<16 | 'e'<<24, 'f' | 'a'<<8 | 'l'<<16 | 's'<<24 | 'e'<<32}
	out, n := table.Room[byte](into, of.rows), 0
	for ; n < len(out); n++ {
		c := &of.all[n*of.stride]
		if c.null() {
			out[n] = 0
			into.MarkNull(n)
			continue
		}
		// The length tells which word it can be, without a branch that the data would decide.
		size := uint(c.End - c.Start)
		if size-4 > 1 || c.Escaped || c.Start+8 > len(of.text) || binary.LittleEndian.Uint64(of.text[c.Start:])&(1<<(8*size&63)-1) != words[size&1] {
			break
		}
		out[n] = byte(^size & 1)
	}
	into.Keep(n)
	return n
}

func dateRun(into *table.ColumnBuilder, of cells) int {
	out, n := table.Room[int32](into, of.rows), 0
	for ; n < len(out); n++ {
		c := &of.all[n*of.stride]
		days, ok := 0, c.null()
		if ok {
			into.MarkNull(n)
		} else if c.End-c.Start == len("yyyy-MM-dd") && !c.Escaped {
			days, ok = isoDate(of.text[c.Start:c.End])
		}
		if !ok {
			break
		}
		out[n] = int32(days)
	}
	into.Keep(n)
	return n
}

func timestampRun(into *table.ColumnBuilder, of cells) int {
	out, n := table.Room[table.DateTime](into, of.rows), 0
	for ; n < len(out); n++ {
		c := &of.all[n*of.stride]
		v, ok := table.DateTime{}, c.null()
		if ok {
			into.MarkNull(n)
		} else if !c.Escaped {
			v, ok = isoDateTime(of.text[c.Start:c.End])
		}
		if !ok {
			break
		}
		out[n] = v
	}
	into.Keep(n)
	return n
}
