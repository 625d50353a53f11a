package file

import (
	"io"

	"github.com/culvert-sync/culvert/internal/charset"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/delimited"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/format/parquet"
	"github.com/culvert-sync/culvert/internal/table"
)

// formatWriter writes one file in one format.
type formatWriter interface {
	// Write has written nothing if it returns a [*format.RecordError].
	Write(b *table.Batch) error
	// Buffered returns the bytes that Flush would free.
	Buffered() int
	Flush() error
	// Close writes the end of the file.
	Close() error
}

// openFormat begins a file.
type openFormat func(w io.Writer) (formatWriter, error)

// newFormat readies a format for the files that one lane writes of one table.
type newFormat func(s *scratch, warn func(*diag.Error)) (openFormat, error)

// scratch is the memory in which a lane encodes text, for all its files.
type scratch struct{ text, converted []byte }

// planFormat reports what keeps t from being written.
func (c *sinkConfig) planFormat(t *table.Table) newFormat {
	if c.format == parquetFormat {
		if err := parquet.Check(t, c.parquet); err != nil && len(t.Columns) > 0 {
			reportNamed(c.set, err)
		}
		open := func(w io.Writer) (formatWriter, error) { return parquet.NewWriter(w, t, c.parquet) }
		return func(*scratch, func(*diag.Error)) (openFormat, error) { return open, nil }
	}
	if _, err := c.newEncoder(t); err != nil {
		reportNamed(c.set, err)
	}
	return func(s *scratch, warn func(*diag.Error)) (openFormat, error) {
		encoder, err := c.newEncoder(t)
		return func(w io.Writer) (formatWriter, error) {
			text := &textWriter{scratch: s, out: w, encoder: encoder, encoding: c.encoding, warn: warn}
			return text, text.begin()
		}, err
	}
}

func (c *sinkConfig) newEncoder(t *table.Table) (format.Encoder, error) {
	if c.format == jsonFormat {
		return jsonl.NewEncoder(t, c.dialect.RowDelimiter), nil
	}
	o := c.dialect
	o.CSV, o.QuoteMode = c.format == csvFormat, quoteModes[c.quoteMode]
	dialect, err := delimited.NewDialect(o)
	if err != nil {
		return nil, err
	}
	return delimited.NewEncoder(dialect, t)
}

// textWriter writes csv, text or json. It holds nothing back.
type textWriter struct {
	*scratch
	out      io.Writer
	encoder  format.Encoder
	encoding charset.Charset
	warn     func(*diag.Error)
}

func (w *textWriter) begin() error {
	if err := w.put([]byte(w.encoding.Mark())); err != nil {
		return err
	}
	w.text = w.encoder.AppendHeader(w.text[:0])
	header, err := w.convert(w.text)
	if err != nil {
		return err
	}
	return w.put(header)
}

func (w *textWriter) Write(b *table.Batch) (err error) {
	if w.text, err = w.encoder.AppendBatch(w.text[:0], b); err != nil {
		return err
	}
	data, err := w.convert(w.text)
	if err != nil {
		return &format.RecordError{Column: w.unencodable(b), Err: err}
	}
	if e, ok := w.encoder.(*delimited.Encoder); ok && e.Emptied() > 0 {
		w.warn(diag.UnwritableValue.Warnf("%q has empty strings, arrays or maps that this format writes like nulls", b.Table.ID).
			Fix("set null_format; inside nested values only json and parquet keep the two apart"))
	}
	return w.put(data)
}

func (w *textWriter) convert(text []byte) (_ []byte, err error) {
	if w.encoding.IsUTF8() {
		return text, nil
	}
	w.converted, err = w.encoding.Append(w.converted[:0], text)
	return w.converted, err
}

// unencodable returns the column in which the first row has a character that the encoding lacks.
func (w *textWriter) unencodable(b *table.Batch) string {
	for i, c := range b.Table.Columns {
		if _, err := w.convert(jsonl.AppendValue(nil, c.Type, b.Columns[i], 0)); err != nil {
			return c.Name
		}
	}
	return ""
}

func (w *textWriter) put(data []byte) (err error) {
	if len(data) > 0 {
		_, err = w.out.Write(data)
	}
	return err
}

func (*textWriter) Buffered() int { return 0 }
func (*textWriter) Flush() error  { return nil }
func (*textWriter) Close() error  { return nil }
