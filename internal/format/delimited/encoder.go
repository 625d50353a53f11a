package delimited

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/marks"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// Encoder is the [format.Encoder] of csv and text. What it writes reads back the
// same with the same options, or it fails; [Encoder.Emptied] has the one exception.
type Encoder struct {
	*Dialect
	columns    []outputColumn
	header     []byte
	quotes     bool      // values can be quoted
	risky      [256]bool // bytes that may keep a value from standing bare
	riskyBytes []byte    // the same, as a list
	// A delimiter of several bytes can arise where values and delimiters meet, so
	// with one every record is split again, and compared with ends.
	checker *splitter
	ends    []int

	values  valueWriter
	emptied int64
	scratch []byte
	marks   *marks.Index // of what is escaped in scratch
}

type outputColumn struct {
	name  string
	kind  table.Kind
	write scalar.Formatter
	tame  bool // no value needs quotes or is the null marker
}

// NewEncoder returns an encoder of batches of t. A field delimiter that could be
// a regular expression is written as it stands.
func NewEncoder(d *Dialect, t *table.Table) (*Encoder, error) {
	if d.pattern != nil {
		literal := *d
		literal.pattern, d = nil, &literal
	}
	e := &Encoder{Dialect: d, quotes: d.quote != none && d.options.QuoteMode != QuoteNone, ends: make([]int, len(t.Columns))}
	for c := range e.risky {
		e.risky[c] = d.field != "" && d.special(byte(c)) || c == int(d.row[0]) || c == '\r'
		if e.risky[c] {
			e.riskyBytes = append(e.riskyBytes, byte(c))
		}
	}
	if len(d.field) > 1 || len(d.row) > 1 && d.row != "\r\n" {
		e.checker = new(newSplitter(d, len(t.Columns)))
	}
	style := scalar.Style{Formats: d.options.Formats, TrimZeros: d.options.CSV}
	for _, c := range t.Columns {
		separators, err := separatorsOf(c)
		if err != nil {
			return nil, err
		}
		e.columns = append(e.columns, outputColumn{
			name: c.Name, kind: c.Type.Kind, tame: e.tame(c.Type.Kind),
			write: e.values.formatter(c.Type, 0, separators, style),
		})
	}
	if d.options.Header {
		if err := e.makeHeader(); err != nil {
			return nil, err
		}
	}
	return e, nil
}

// tame reports whether the values of a kind can be written unchecked.
func (e *Encoder) tame(k table.Kind) bool {
	const alphabet = "0123456789-+.: TZE" + "truefalsNIniy" // the words are true, false, NaN and Infinity
	switch {
	case verbatim(k), k >= table.Date && e.options.Formats != scalar.Formats{}:
		return false
	case e.null != "" && strings.Trim(e.null, alphabet) == "":
		return false
	}
	return !e.holdsRisky([]byte(alphabet))
}

func (e *Encoder) makeHeader() (err error) {
	for i, c := range e.columns {
		if i > 0 {
			e.header = append(e.header, e.field...)
		}
		start := len(e.header)
		if e.header = append(e.header, c.name...); e.holdsRisky([]byte(c.name)) {
			if e.header, err = e.protect(e.header, start); err != nil {
				return fmt.Errorf("header: %w", err)
			}
		}
		e.ends[i] = len(e.header)
	}
	if e.header = append(e.header, e.row...); e.checker != nil {
		return e.checkRecord(e.header)
	}
	return nil
}

// Emptied counts the empty strings, arrays and maps so far that were written like
// nulls, and will read back as nulls. The format has no other way to write one
// inside a nested value, or where there are neither quotes nor a null format.
func (e *Encoder) Emptied() int64 { return e.emptied + e.values.emptied }

// AppendHeader implements [format.Encoder].
func (e *Encoder) AppendHeader(dst []byte) []byte { return append(dst, e.header...) }

// AppendBatch implements [format.Encoder]. After an error, dst ends with the last good row.
func (e *Encoder) AppendBatch(dst []byte, b *table.Batch) ([]byte, error) {
	hasNulls := make([]bool, len(e.columns))
	for i := range hasNulls {
		hasNulls[i] = b.Columns[i].NullN() > 0
	}
	for row := range b.Rows {
		rowStart := len(dst)
		for i := range e.columns {
			c, start := &e.columns[i], len(dst)
			if hasNulls[i] && table.IsNull(b.Columns[i], row) {
				dst = append(dst, e.null...)
			} else if dst = c.write(dst, b.Columns[i], row); !c.tame {
				var err error
				if dst, err = e.finishValue(dst, start, c.kind); err != nil {
					return dst[:rowStart], &format.RecordError{Column: c.name, Err: err}
				}
			}
			switch e.ends[i] = len(dst) - rowStart; {
			case i == len(e.columns)-1:
				dst = append(dst, e.row...)
			case len(e.field) == 1:
				dst = append(dst, e.field[0])
			default:
				dst = append(dst, e.field...)
			}
		}
		if e.checker != nil {
			if err := e.checkRecord(dst[rowStart:]); err != nil {
				return dst[:rowStart], &format.RecordError{Err: err}
			}
		}
	}
	return dst, nil
}

// finishValue quotes or refuses the value that dst holds from start, if it must.
func (e *Encoder) finishValue(dst []byte, start int, kind table.Kind) ([]byte, error) {
	text := dst[start:]
	if e.values.err != nil {
		return dst, e.values.takeError()
	}
	switch {
	case len(text) == 0:
		if kind == table.Row || !e.quotes && e.null == "" {
			e.emptied++
		}
		if !e.quotes || kind == table.Row {
			return dst, nil
		}
	case string(text) == e.null:
		if !e.quotes {
			return dst, diag.UnwritableValue.Errorf("%s is also the null_format, so it would read back as null", scalar.Quote(text)).
				Fix("set null_format to something that is no value")
		}
	case e.quotes && kind == table.String && (e.options.QuoteMode == QuoteAll || fragile(text)):
	case e.holdsRisky(text):
		return e.protect(dst, start)
	default:
		return dst, nil
	}
	return e.enquote(dst, start), nil
}

// fragile reports whether other readers might trim a string, or take it for a
// comment or a byte-order mark.
func fragile(text []byte) bool {
	return text[0] <= '#' || text[len(text)-1] <= ' ' || hasPrefix(text, "\ufeff")
}

func (e *Encoder) holdsRisky(text []byte) bool {
	if len(text) > 16*len(e.riskyBytes) { // a search for each is then quicker than a look at every byte
		return slices.ContainsFunc(e.riskyBytes, func(c byte) bool { return bytes.IndexByte(text, c) >= 0 })
	}
	for _, c := range text {
		if e.risky[c] {
			return true
		}
	}
	return false
}

// protect deals with a value that has a risky byte.
func (e *Encoder) protect(dst []byte, start int) ([]byte, error) {
	if e.quotes {
		return e.enquote(dst, start), nil
	}
	text, fix := dst[start:], "write csv, which quotes such values, or json"
	if e.options.CSV {
		fix = "set csv_string_quote_mode = MINIMAL"
	}
	var holds string
	switch {
	case e.field != "" && bytes.Contains(text, []byte(e.field)):
		holds, fix = fmt.Sprintf("the field_delimiter %q", e.field), "choose another field_delimiter, or "+fix
	case strings.Trim(e.row, "\r\n") == "" && bytes.ContainsAny(text, "\r\n"):
		holds, fix = "a line break", "choose another row_delimiter, or "+fix
	case bytes.Contains(text, []byte(e.row)):
		holds, fix = fmt.Sprintf("the row_delimiter %q", e.row), "choose another row_delimiter, or "+fix
	case int(text[0]) == e.quote:
		holds = "a quote at its start"
	case e.escape != none && bytes.IndexByte(text, byte(e.escape)) >= 0:
		holds = "the escape_char"
	default:
		return dst, nil
	}
	return dst, diag.UnwritableValue.Errorf("%s holds %s, and cannot be quoted", scalar.Quote(text), holds).Fix("%s", fix)
}

func (e *Encoder) enquote(dst []byte, start int) []byte {
	quote, escape := byte(e.quote), byte(e.quote)
	if e.escape != none {
		escape = byte(e.escape)
	}
	e.scratch = append(e.scratch[:0], dst[start:]...)
	dst = append(dst[:start], quote)
	from := 0
	if e.marks == nil {
		e.marks = marks.NewIndex(marks.SetOf(quote, escape))
	}
	e.marks.Reset(e.scratch)
	for i := e.marks.Next(0); i < len(e.scratch); i = e.marks.Next(i + 1) {
		dst, from = append(append(dst, e.scratch[from:i]...), escape), i
	}
	return append(append(dst, e.scratch[from:]...), quote)
}

// checkRecord makes sure that a record splits where it was joined.
func (e *Encoder) checkRecord(record []byte) error {
	e.checker.reset(record, false)
	_, result := e.checker.split(0)
	for i, end := range e.ends {
		if i < e.checker.count {
			f := e.checker.slots[i]
			if f.Quoted {
				f.End++
			}
			last := i == len(e.ends)-1
			if f.End == end && last == (i == e.checker.count-1) && (!last || result == terminated) {
				continue
			}
		}
		return diag.UnwritableValue.Errorf("column %q runs together with a delimiter in %s", e.columns[i].name, scalar.Quote(record)).
			Fix("choose a field_delimiter and a row_delimiter whose characters are not in the values")
	}
	return nil
}
