package scalar

import (
	"encoding/binary"
	"unsafe"

	"github.com/culvert-sync/culvert/internal/table"
)

// Run appends the cells of a column for as long as they are null or spelled in the usual
// way, and says how many it took. It gives each the value that the type's [Parser] would.
type Run func(into *table.ColumnBuilder, of *cells) int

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
	case (t.Kind == table.Timestamp || t.Kind == table.TimestampTZ) && timestampLayouts(t.Kind, formats.DateTime, formats.Spelling).detects:
		return (&isoReader{zoned: t.Kind == table.TimestampTZ}).run
	}
	return nil
}

func stringRun(into *table.ColumnBuilder, of *cells) int {
	out, ends := into.TextRoom(of.rows)
	first, n := len(out), 0
	for {
		if out, n = appendShort(out, ends, n, of); n == len(ends) {
			break
		}
		c := &of.all[n*of.stride]
		if c.Escaped {
			break
		}
		if !c.null() {
			out = append(out, of.text[c.Start:c.End]...)
			ends[n] = int32(len(out))
			n++
		}
		for ; n < len(ends) && of.all[n*of.stride].null(); n++ {
			into.MarkNull(n)
			ends[n] = int32(len(out))
		}
	}
	into.KeepText(out, n)
	good := validPrefix(out, first, ends[:n])
	if good < n {
		into.Truncate(into.Len() - n + good)
	}
	return good
}

// appendShort appends the strings from row n on while they are short and not empty. It copies
// the same number of bytes for each, which is faster than to choose how many.
func appendShort(out []byte, ends []int32, n int, of *cells) ([]byte, int) {
	type short = [3][16]byte
	const most = int(unsafe.Sizeof(short{}))
	at := len(out)
	for i := n * of.stride; uint(n) < uint(len(ends)) && uint(i) < uint(len(of.all)); n, i = n+1, i+of.stride {
		c := &of.all[i]
		size := c.End - c.Start
		if uint(size-1) >= uint(most) || c.Escaped || c.Start+most > len(of.text) || at+most > cap(out) {
			break
		}
		to := (*short)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(out)), at))
		from := (*short)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(of.text)), c.Start))
		to[0] = from[0]
		to[1] = from[1]
		to[2] = from[2]
		at += size
		ends[n] = int32(at)
	}
	return out[:at], n
}

func booleanRun(into *table.ColumnBuilder, of *cells) int {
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

func dateRun(into *table.ColumnBuilder, of *cells) int {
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

func (r *isoReader) run(into *table.ColumnBuilder, of *cells) int {
	out, n := table.Room[table.DateTime](into, of.rows), 0
	for ; n < len(out); n++ {
		if c := &of.all[n*of.stride]; c.null() {
			out[n] = table.DateTime{}
			into.MarkNull(n)
		} else if c.Escaped || !r.read(&out[n], of.text[c.Start:c.End]) {
			break
		}
	}
	into.Keep(n)
	return n
}
