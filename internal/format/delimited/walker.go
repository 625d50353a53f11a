package delimited

import (
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/scalar"
)

// Walker goes through records as a [Decoder] does, and converts nothing. It is used by one goroutine.
type Walker struct {
	splitter
	width   int
	start   int
	scratch []byte
}

// NewWalker returns a walker for records that should have width fields.
func NewWalker(d *Dialect, width int) *Walker {
	const spare = 64 // room to see whether the fields beyond are empty
	return &Walker{splitter: newSplitter(d, width+spare), width: width}
}

// Walk calls visit at each record of data, which ends with its last record. An error
// is visit's or a [*format.RecordError], and at is then where the record starts.
func (w *Walker) Walk(data []byte, visit func() error) (at int, err error) {
	w.reset(data, true)
	for at < len(data) {
		next, result := w.split(at)
		if result != terminated || w.junk >= 0 || next-at > format.MaxRecord {
			if err := w.malformed(at, next, result); err != nil {
				return at, err
			}
		}
		if w.start = at; w.count > 1 || !w.blank() {
			if err := visit(); err != nil {
				return at, err
			}
		}
		at = next
	}
	return at, nil
}

// Fields counts those of the record.
func (w *Walker) Fields() int { return w.count }

// Start returns where in the data the record starts.
func (w *Walker) Start() int { return w.start }

// Empty reports whether the record has only blank fields, as far as they are kept.
func (w *Walker) Empty() bool { return w.empty(nil) }

// Overflows reports whether the record has text beyond its width, which a decoder drops.
func (w *Walker) Overflows() bool {
	if w.count <= w.width {
		return false
	}
	for _, f := range w.fields()[w.width:] {
		if !scalar.Blank(w.data[f.Start:f.End]) {
			return true
		}
	}
	return w.count > len(w.slots)
}

// Field returns the text of one of the first width fields, which is empty if it is the
// null format. It is valid until the next call.
func (w *Walker) Field(i int) []byte {
	f := &w.slots[i]
	if f.Escaped || w.hasNull {
		return w.unusualField(f)
	}
	return w.data[f.Start:f.End]
}

func (w *Walker) unusualField(f *field) []byte {
	if w.hasNull && string(w.data[f.Start:f.End]) == w.null {
		return nil
	}
	w.scratch = w.appendText(w.scratch[:0], *f)
	return w.scratch
}
