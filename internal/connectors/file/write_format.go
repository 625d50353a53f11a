package file

import (
	"fmt"
	"io"

	"github.com/culvert-sync/culvert/internal/connectors/file/charset"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/delimited"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/format/parquet"
	"github.com/culvert-sync/culvert/internal/table"
)

// formatWriter writes one file in one format.
type formatWriter interface {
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
	return w.convert()
}

func (w *textWriter) Write(b *table.Batch) (err error) {
	if w.text, err = w.encoder.AppendBatch(w.text[:0], b); err == nil {
		err = w.convert()
	}
	if err != nil {
		return fmt.Errorf("write %q: %w", b.Table.ID, err)
	}
	if e, ok := w.encoder.(*delimited.Encoder); ok && e.Emptied() > 0 {
		w.warn(diag.UnwritableValue.Warnf("%q has empty strings, arrays or maps that this format writes like nulls", b.Table.ID).
			Fix("set null_format; inside nested values only json and parquet keep the two apart"))
	}
	return nil
}

func (w *textWriter) convert() (err error) {
	if w.encoding.IsUTF8() {
		return w.put(w.text)
	}
	if w.converted, err = w.encoding.Append(w.converted[:0], w.text); err != nil {
		return err
	}
	return w.put(w.converted)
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
