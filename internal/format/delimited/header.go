package delimited

import (
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/scalar"
)

// MaxHeaderFields is the most names that a header may have.
const MaxHeaderFields = 1 << 16

// ReadHeader returns the fields of the first record that is not a blank line,
// and the bytes used up to its end. The names are nil if data has no such record
// whole: unless final is set, pass the rest again with more behind it.
// The error is a [*format.RecordError], and used is then where the record starts.
func (d *Dialect) ReadHeader(data []byte, final bool) (names []string, used int, err error) {
	s := newSplitter(d, min(len(data)+1, MaxHeaderFields))
	s.reset(data, final)
	for used < len(data) {
		next, result := s.split(used)
		if err := s.malformed(used, next, result); err != nil || result == needsMore {
			return nil, used, err
		}
		if s.blank() {
			used = next
			continue
		}
		if names, err = s.names(); err != nil {
			return nil, used, &format.RecordError{Length: next - used, Err: err}
		}
		return names, next, nil
	}
	return nil, used, nil
}

func (s *splitter) names() ([]string, error) {
	if s.count > MaxHeaderFields {
		return nil, diag.RecordTooLarge.Errorf("the header has more than %d names", MaxHeaderFields).Fix("check row_delimiter")
	}
	names := make([]string, s.count)
	for i, f := range s.fields() {
		name := s.appendText(nil, f)
		if !utf8.Valid(name) {
			return nil, scalar.EncodingError(name)
		}
		names[i] = string(name)
	}
	return names, nil
}

// SkipLine returns the length, with its terminator, of the first physical line:
// quotes mean nothing here. It returns 0 if data is empty, or if the line may go
// on past it and final is not set. The error is a [*format.RecordError].
func (d *Dialect) SkipLine(data []byte, final bool) (used int, err error) {
	s := newSplitter(&Dialect{row: d.row, anyLine: d.anyLine, quote: none, escape: none}, 0)
	s.reset(data, final)
	next, result := s.split(0)
	if err := s.malformed(0, next, result); err != nil || result == needsMore {
		return 0, err
	}
	return next, nil
}
