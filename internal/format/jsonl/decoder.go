// Package jsonl reads and writes JSON lines: one document on each line, which is
// an object with a row's columns by name, or an array with them in order.
// A [Stream] reads the same documents from files that are laid out otherwise.
package jsonl

import (
	"bytes"
	"errors"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// Decoder is the [format.Decoder] of JSON lines. Names match in exact case, a
// missing key is null, an unknown one is ignored, and of two equal keys the last wins.
type Decoder struct {
	row      *rowReader
	blocks   *blockReader // made when first needed
	formats  scalar.Formats
	declared *table.Table
	begun    bool
	doubt    *diag.Error
}

// NewDecoder returns a decoder that fills builders of t.
func NewDecoder(t *table.Table, formats scalar.Formats) *Decoder {
	return NewPartialDecoder(t, t, formats)
}

// NewPartialDecoder returns a decoder of rows of declared that fills builders of
// wanted, which has some of its columns. The other values are only checked to be JSON.
func NewPartialDecoder(declared, wanted *table.Table, formats scalar.Formats) *Decoder {
	return &Decoder{row: newRowReader(declared.RowType().Fields, wanted.RowType().Fields, formats), formats: formats, declared: declared}
}

// Alias has each declared column filled from one more key, unless that is "".
func (d *Decoder) Alias(keys []string) {
	for i, name := range keys {
		if name != "" {
			d.row.keys[name], d.begun = d.row.newKey(i), true
		}
	}
}

// Decode implements [format.Decoder]. Lines end with LF or CRLF, and blank ones are skipped.
func (d *Decoder) Decode(data []byte, final bool, into *table.Builder, maxRows int) (used int, err error) {
	for d.reset(data, into); used < len(data) && into.Rows() < maxRows; {
		if used = d.readQuickly(lines{}, used, into, maxRows); used == len(data) || into.Rows() == maxRows {
			break
		}
		line := data[used:]
		end := bytes.IndexByte(line, '\n')
		if end >= 0 {
			line = line[:end+1]
		}
		whole := end >= 0 || final
		if len(line) > format.MaxRecord {
			return used, tooLong(line)
		}
		if !whole {
			break
		}
		if err := d.DecodeDocument(line, into); err != nil {
			return used, err
		}
		used += len(line)
	}
	return used, nil
}

func (d *Decoder) reset(data []byte, into *table.Builder) {
	if d.blocks == nil {
		d.blocks = newBlockReader(d.row, into.Table, d.formats)
	}
	d.blocks.reset(data)
}

// readQuickly reads the ordinary rows from used on. The first of all is not one, since
// its keys are looked at, and a survey is to see each value once.
func (d *Decoder) readQuickly(rows framing, used int, into *table.Builder, maxRows int) int {
	if !d.begun || d.formats.Survey != nil {
		return used
	}
	return d.blocks.readRows(rows, used, into, maxRows)
}

// lines is the [framing] of whole lines.
type lines struct{}

func (lines) rowAt(_ []byte, pos int) int { return pos }

func (lines) bounded(text []byte, pos int) []byte {
	return text[:pos+1+bytes.IndexByte(text[pos:], '\n')]
}

func (lines) after(text []byte, end int) int {
	for ; isSpace(peek(text, end)); end++ {
		if text[end] == '\n' {
			return end + 1
		}
	}
	return -1
}

const byteOrderMark = "\ufeff"

// DecodeDocument appends the row of one document, which may span lines, as a
// message's does. A blank one gives no row. The error is a [*format.RecordError].
func (d *Decoder) DecodeDocument(doc []byte, into *table.Builder) error {
	start := 0
	if peek(doc, 0) != '{' {
		// Files that were joined keep their marks.
		start = skipSpace(doc, len(doc)-len(bytes.TrimPrefix(doc, []byte(byteOrderMark))))
		if start == len(doc) {
			return nil
		}
	}
	end, err := d.readRow(doc, start, into)
	if err == nil && skipSpace(doc, end) == len(doc) {
		d.endRow(doc[start:], into)
		return nil
	}
	into.DropRow()
	// A broken document explains more than the first value that it spoils.
	if broken := validate(doc, start); broken != nil {
		return &format.RecordError{Length: len(doc), Err: explain(doc, start, broken)}
	}
	return d.badRow(doc, start, into.Table, err)
}

// readRow gives the columns the values of the document at start.
func (d *Decoder) readRow(doc []byte, start int, into *table.Builder) (end int, err error) {
	switch {
	case doc[start] == '{':
		return d.row.readObject(doc, start, into.Columns, into.Rows())
	case doc[start] != '[':
		return start, diag.BadRecord.Errorf("the line %s is not a JSON object", quoteLine(doc)).Fix(oneObjectFix)
	case d.listsObjects(doc, start):
		return start, diag.BadRecord.Errorf("the line holds an array of objects, not one row").Fix(arrayFix)
	}
	return d.row.readArray(doc, start, into.Columns)
}

func (d *Decoder) endRow(doc []byte, into *table.Builder) {
	if into.EndRow(); !d.begun {
		d.begun, d.doubt = true, doubtKeys(doc, d.declared)
	}
}

// badRow describes a well-formed document that is no row of t.
func (d *Decoder) badRow(doc []byte, start int, t *table.Table, err error) error {
	if field, ok := errors.AsType[*fieldError](err); ok {
		return &format.RecordError{Length: len(doc), Column: field.path, Err: field.err, Values: d.row.salvage(doc, start, t)}
	}
	return &format.RecordError{Length: len(doc), Err: err}
}

// listsObjects reports whether the array at pos is a list of rows rather than
// one row: it has only objects, and the columns in their places do not take them.
func (d *Decoder) listsObjects(doc []byte, pos int) bool {
	fits, objects := true, 0
	pos, more := enter(doc, pos, ']')
	if !more {
		return true
	}
	for n := 0; more; n++ {
		switch peek(doc, pos) {
		case '{':
			objects++
			fits = fits && n < len(d.row.values) && d.row.values[n].takesObject()
		case 'n':
		default:
			return false
		}
		end, err := skipValue(doc, pos, 1)
		if err == nil {
			pos, more, err = advance(doc, end, ']')
		}
		if err != nil {
			return false
		}
	}
	return objects > 0 && !fits
}

const (
	oneObjectFix = "write one JSON object on each line, or check file_format_type"
	arrayFix     = "write one object on each line; `jq -c '.[]'` converts an array"
)

// explain turns a syntax error in a line into one that names the usual cause.
func explain(line []byte, start int, err error) error {
	syntax, ok := errors.AsType[*syntaxError](err)
	if !ok {
		return err
	}
	rest := line[syntax.at:]
	c, size := utf8.DecodeRune(rest)
	switch unfinished := scalar.Blank(rest); {
	case c == utf8.RuneError && size == 1 || c == 0:
		return diag.BadEncoding.Errorf("the line %s is not JSON in UTF-8", quoteLine(line)).
			Fix("set `encoding` to the one that the data was saved in, such as \"UTF-16\"")
	case unfinished && line[start] == '[':
		return diag.BadRecord.Errorf("the line %s starts a JSON array that goes on past it, as in a pretty-printed file", quoteLine(line)).Fix(arrayFix)
	case unfinished:
		return diag.BadRecord.Errorf("the line %s ends inside a JSON document: the file is pretty-printed, or cut short", quoteLine(line)).
			Fix("write one whole object on each line; `jq -c .` converts a pretty-printed file")
	case syntax.want == wantEnd && c == ',':
		return diag.BadRecord.Errorf("a comma follows the JSON document, as it does between the items of an array").Fix(arrayFix)
	case syntax.want == wantEnd && (c == '{' || c == '['):
		return diag.BadRecord.Errorf("a second JSON document follows the first on one line: %s", quoteLine(rest)).
			Fix("end each document with LF or CRLF; `jq -c .` does so")
	}
	return syntax.in(line).Fix(oneObjectFix)
}

func quoteLine(line []byte) string { return scalar.Quote(bytes.TrimRight(line, "\r\n")) }

func tooLong(line []byte) error {
	err := diag.RecordTooLarge.Errorf("the line is longer than %d MiB", format.MaxRecord>>20).Fix(oneObjectFix)
	if peek(line, skipSpace(line, 0)) == '[' {
		err.Fix("the whole file seems to be one array; " + arrayFix)
	}
	return &format.RecordError{Err: err}
}

// AppendLiteral appends one JSON value of the builder's type, by the rules of
// the [Decoder]: numbers may be quoted, bytes are base64, and a row is an object
// or an array. After an error the builder is as it was.
func AppendLiteral(into *table.ColumnBuilder, json []byte) error {
	return NewParser(into.Type())(into, json)
}

// NewParser returns [AppendLiteral] for many values of one type.
func NewParser(t table.Type) scalar.Parser {
	reader := newValueReader(t, scalar.Formats{})
	return func(into *table.ColumnBuilder, json []byte) error {
		start, before := skipSpace(json, 0), into.Len()
		if err := validate(json, start); err != nil {
			if syntax, ok := errors.AsType[*syntaxError](err); ok {
				return syntax.in(json)
			}
			return err
		}
		_, err := reader.read(json, start, into)
		if err != nil {
			into.Truncate(before)
		}
		return err
	}
}
