package jsonl

import (
	"errors"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// Stream is the [format.Decoder] of the layouts [Array] and [Documents]. It holds
// one row at a time, however long the lines are.
//
// It stops only at the end of a row, so an offset is all that it takes to go on.
// Broken JSON ends the reading, since no line break says where the next row is.
type Stream struct {
	*Decoder
	layout Layout
	atTop  bool // no row of the file precedes
	cut    bool // the text ends after a row, and the file does not
}

// NewStream returns a decoder that reads rows as d does, from the top of a file.
func NewStream(d *Decoder, layout Layout) *Stream {
	return &Stream{Decoder: d, layout: layout, atTop: true}
}

// Restart prepares for a text that starts at the top of a file or after a row,
// and ends at the end of the file or, if it is cut, after a row.
func (s *Stream) Restart(atTop, cut bool) { s.atTop, s.cut = atTop, cut }

// Decode implements [format.Decoder]. After broken JSON, used is where it breaks.
func (s *Stream) Decode(data []byte, final bool, into *table.Builder, maxRows int) (used int, _ error) {
	for s.reset(data, into); ; {
		if !s.atTop {
			used = s.readQuickly(s, used, into, maxRows)
		}
		start, err := s.nextRow(data, used)
		switch {
		case start == len(data) && !final:
			return used, within(len(data) - used)
		case start == len(data) && (err == nil || s.cut):
			return start, nil
		case err != nil && !final && endsEarly(data, err):
			return used, nil
		case err != nil:
			return broken(data, start, err)
		case into.Rows() >= maxRows:
			return used, nil
		}
		end, err := s.readRow(data, start, into)
		if err == nil && end-start <= format.MaxRecord && !s.atTop {
			s.endRow(data[start:end], into)
			used = end
			continue
		}
		end, malformed := skipValue(data, start, 0)
		if !final && (endsEarly(data, malformed) || malformed == nil && end == len(data)) {
			into.DropRow()
			return used, within(len(data) - start)
		}
		if at, err := s.settle(data, start, end, into, malformed, err); err != nil {
			return at, err
		}
		used = end
	}
}

func (s *Stream) rowAt(text []byte, pos int) int {
	start, err := s.nextRow(text, pos)
	if err != nil {
		return len(text)
	}
	return start
}

func (*Stream) bounded(text []byte, _ int) []byte { return text }

func (*Stream) after(_ []byte, end int) int { return end }

// settle ends or refuses a row that is the first of its file, or did not read.
func (s *Stream) settle(data []byte, start, end int, into *table.Builder, malformed, unread error) (at int, _ error) {
	doc := data[start:max(start, end)]
	s.atTop = false
	fatal := within(len(doc))
	if fatal == nil && malformed == nil && unread == nil {
		s.endRow(doc, into)
		return end, nil
	}
	switch into.DropRow(); {
	case malformed != nil:
		return broken(data, start, malformed)
	case fatal != nil:
		return start, fatal
	case doc[0] != '{' && doc[0] != '[':
		unread = diag.BadRecord.Errorf("%s is not a JSON object", scalar.Quote(doc)).Fix("write one object for each row")
	}
	return start, s.badRow(doc, 0, into.Table, unread)
}

// nextRow passes over what stands between two rows. If no row follows it returns
// the end of data, with an error if an array is open.
func (s *Stream) nextRow(data []byte, pos int) (int, error) {
	if s.layout == Documents {
		return skipGap(data, pos), nil
	}
	for inside := !s.atTop; ; inside = false {
		if inside {
			if pos = skipSpace(data, pos); peek(data, pos) == ',' {
				pos = skipSpace(data, pos+1)
			} else if peek(data, pos) != ']' {
				return pos, &syntaxError{pos, "a comma or ]"}
			}
		} else if pos = skipGap(data, pos); pos == len(data) {
			return pos, nil
		} else if data[pos] != '[' {
			return pos, &syntaxError{pos, "an array of rows"}
		} else {
			pos = skipSpace(data, pos+1)
		}
		if pos == len(data) {
			return pos, &syntaxError{pos, "a row or ]"}
		} else if data[pos] != ']' {
			return pos, nil
		}
		pos++
	}
}

// within refuses a row, or a gap between rows, that is over the limit.
func within(length int) error {
	if length <= format.MaxRecord {
		return nil
	}
	return &format.RecordError{Err: diag.RecordTooLarge.Errorf("the JSON of one row is longer than %d MiB", format.MaxRecord>>20).
		Fix("look for a quote or a bracket that is never closed; if the rows are in an array inside an object, take the array out")}
}

// broken reports a fault in the JSON from start on, and returns where it is.
func broken(data []byte, start int, err error) (at int, _ error) {
	syntax, ok := errors.AsType[*syntaxError](err)
	switch {
	case !ok:
		return start, &format.RecordError{Err: err}
	case syntax.at >= len(data):
		return start, &format.RecordError{Err: diag.BadRecord.Errorf("the file ends inside its JSON, where %s should be", syntax.want).
			Fix("it may have been cut short; export it again")}
	}
	const shown = 60
	found := data[syntax.at:min(len(data), syntax.at+shown)]
	return syntax.at, &format.RecordError{Err: diag.BadRecord.Errorf("invalid JSON: expected %s, found %s", syntax.want, quoteLine(found)).
		Fix("correct the file; if it has one row on each line, set json_layout = lines")}
}
