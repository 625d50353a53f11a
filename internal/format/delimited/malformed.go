package delimited

import (
	"bytes"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/scalar"
)

func valueError(column string, text []byte, err error) *format.RecordError {
	if strings.EqualFold(string(bytes.TrimSpace(text)), column) {
		problem := diag.From(err, diag.BadValue)
		err = problem.Fix("this looks like a header: set skip_header_row_number = 1, or for csv csv_use_header_line = true")
	}
	return &format.RecordError{Column: column, Err: err}
}

// commonDelimiters are those that a file is likely to have instead of the job's.
const commonDelimiters = ";\t|,\x01"

// otherDelimiter reports a lone field that looks like several.
func (s *splitter) otherDelimiter(text []byte) error {
	best, most := "", 0
	for _, c := range strings.Split(commonDelimiters, "") {
		if n := bytes.Count(text, []byte(c)); n > most && c != s.field {
			best, most = c, n
		}
	}
	if most == 0 {
		return nil
	}
	return diag.BadRecord.Errorf("the record %s has no field_delimiter %q, though several fields are declared", scalar.Quote(text), s.field).
		Fix("set field_delimiter = %s", Spell(best))
}

// Spell writes a delimiter as a job file does.
func Spell(delimiter string) string {
	return `"` + strings.NewReplacer("\t", `\t`, "\x01", `\u0001`).Replace(delimiter) + `"`
}

// malformed returns the fault in the shape of the record just split, if it has one.
func (s *splitter) malformed(start, next int, result outcome) error {
	length := next - start
	if result == needsMore {
		length = len(s.data) - start
	}
	switch {
	case length > format.MaxRecord:
		return &format.RecordError{Err: tooLarge()}
	case result == needsMore:
	case result == unclosed:
		return &format.RecordError{Err: diag.BadRecord.Errorf("the quote that opens %s is never closed", scalar.Quote(s.data[s.opened:])).
			Fix("close it; if quotes are ordinary characters in this data, set file_format_type = text")}
	case s.junk >= 0:
		return s.junkError(start, next)
	}
	return nil
}

func tooLarge() error {
	return diag.RecordTooLarge.Errorf("the record is longer than %d MiB", format.MaxRecord>>20).
		Fix("look for a quote that is never closed, and check row_delimiter")
}

func (s *splitter) junkError(start, end int) error {
	junk := bytes.TrimRight(s.data[s.junk:end], "\r\n")
	err := diag.BadRecord.Errorf("%s follows a closing quote, where a delimiter should", scalar.Quote(junk))
	switch {
	case s.escape == none && s.data[s.junk-2] == '\\':
		err.Fix(`if a backslash escapes quotes in this data, set escape_char = "\\"`)
	case len(junk) > 0 && strings.IndexByte(commonDelimiters, junk[0]) >= 0:
		return &format.RecordError{Err: err.Fix("set field_delimiter = %s", Spell(string(junk[:1])))}
	default:
		err.Fix("double each quote inside a quoted field; if quotes are ordinary characters in this data, set file_format_type = text")
	}
	return &format.RecordError{Length: end - start, Err: err}
}
