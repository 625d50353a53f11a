package file

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/charset"
	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/delimited"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/format/scalar"
)

// lineSize is where the search for the end of a header's line starts.
const lineSize = 4 << 10

// textOptions says how csv, text and json are read.
type textOptions struct {
	encoding charset.Charset
	formats  scalar.Formats
	dialect  *delimited.Dialect // nil for json
	skip     int64
	header   bool
	byName   bool // the header's names bind fields to columns
	// breaksAtLF is set if every line feed ends a record.
	breaksAtLF bool
}

// preamble reads the lines that are skipped, and the header. The names are nil
// if the file has none.
func (o *textOptions) preamble(w *window) (names []string, err error) {
	more := true
	for line := int64(0); line < o.skip && more && err == nil; line++ {
		more, err = w.step(lineSize, o.dialect.SkipLine)
	}
	for o.header && names == nil && more && err == nil {
		more, err = w.step(lineSize, func(data []byte, final bool) (used int, err error) {
			names, used, err = o.dialect.ReadHeader(data, final)
			return used, err
		})
	}
	return names, err
}

func (g *reading) readText(ctx context.Context, f *openFile, from, to int64) error {
	defer func() {
		if len(g.buffer) > 4*blockSize {
			g.buffer = nil // it grew for one long record
		}
	}()
	w, err := newWindow(f, g.in.text.encoding, &g.buffer)
	if err != nil {
		return placed(err, f.path, 0)
	}
	lines := &lineCounter{file: f, text: g.in.text, mark: &g.lines}
	names, err := g.in.text.preamble(w)
	if err != nil {
		return placed(err, f.path, lines.at(w.offset))
	}
	if g.in.text.header && names == nil {
		return nil
	}
	if g.decoder == nil || !slices.Equal(names, g.header) {
		if g.decoder, err = g.newDecoder(f, names); err != nil {
			return placed(err, f.path, 0)
		}
		g.header = names
	}
	if err := w.seek(from, to); err != nil {
		return placed(err, f.path, lines.at(w.offset))
	}
	if err := g.decodeAll(ctx, w, lines); err != nil {
		return err
	}
	if d, ok := g.decoder.(*jsonl.Decoder); ok && d.Doubt() != nil {
		g.warned.log(g.log, g.in.id.Table, d.Doubt().At(diag.Pos{File: printable(f.path)}))
	}
	if d, ok := g.decoder.(*delimited.Decoder); ok && d.Ragged() > 0 {
		g.warned.log(g.log, g.in.id.Table, diag.RaggedRecords.Warnf("%q has records with too few fields, which are null, or too many, which are dropped (%d so far)", f.path, d.Ragged()).
			Fix("check field_delimiter and the schema against the file"))
	}
	return nil
}

func (g *reading) decodeAll(ctx context.Context, w *window, lines *lineCounter) error {
	var start int64
	if g.spec.Part != nil {
		start = g.spec.Part.From
	}
	// A batch is measured between steps, so a step is a fraction of one, both in
	// text and in rows: a short line can stand for a great many nulls.
	stepBytes := min(blockSize, max(1, g.batchBytes/4))
	stepRows := max(1, g.batchBytes/(16*len(g.in.data.Columns)+16))
	decode := func(data []byte, final bool) (int, error) {
		return g.decoder.Decode(data, final, g.rows, min(g.batchRows, g.rows.Rows()+stepRows))
	}
	for {
		if err := ctx.Err(); err != nil {
			return err
		}
		more, err := w.step(stepBytes, decode)
		var bad []connector.BadRow
		if record, ok := errors.AsType[*format.RecordError](err); ok && record.Length > 0 {
			where := diag.Pos{File: printable(w.file.path), Line: lines.at(w.offset)}
			bad, more = append(bad, g.badRow(where.String(), record, w.data[:record.Length])), true
			w.consume(record.Length)
			err = w.file.unchanged()
		}
		if err != nil {
			return placed(err, w.file.path, lines.at(w.offset))
		}
		if g.fillPartitions(g.rows.Rows()); !more {
			return nil
		}
		if bad != nil || g.rows.Rows() >= g.batchRows || g.rows.Size() >= g.batchBytes*7/8 && g.rows.Rows() > 0 {
			at := &within{stamp: w.file.stamp, Offset: w.offset, Framing: g.in.framing}
			if err := g.emit(g.rows.Finish(), bad, at, w.fileOffset()-start); err != nil {
				return err
			}
		}
	}
}

func (g *reading) newDecoder(f *openFile, header []string) (format.Decoder, error) {
	in := g.in
	if in.text.dialect == nil {
		return jsonl.NewPartialDecoder(in.declared, in.data, in.text.formats), nil
	}
	names := in.declared.Names()
	if in.text.byName {
		var err error
		if names, err = g.bind(f, header); err != nil {
			return nil, err
		}
	}
	columns := make([]int, len(names))
	for i, name := range names {
		columns[i] = in.data.Index(name)
	}
	return delimited.NewDecoder(in.text.dialect, in.data, columns)
}

// bind returns the column that each of a header's names stands for, or "".
func (g *reading) bind(f *openFile, header []string) ([]string, error) {
	bound := make([]string, len(header))
	var unbound []string
	for _, column := range g.in.declared.Names() {
		if !slices.Contains(header, column) {
			unbound = append(unbound, column)
		}
	}
	var spare []string
	for i, name := range header {
		alike := func(column string) bool { return strings.EqualFold(strings.TrimSpace(name), strings.TrimSpace(column)) }
		if g.in.declared.Index(name) >= 0 {
			bound[i] = name
		} else if c := slices.IndexFunc(unbound, alike); c >= 0 {
			bound[i] = unbound[c]
		} else {
			spare = append(spare, name)
		}
	}
	if len(spare) == len(header) {
		return nil, diag.BadRecord.Errorf("the header %s names none of the schema's columns", scalar.Quote([]byte(strings.Join(header, ",")))).
			Fix("check field_delimiter and the schema's names; the header is the first record after skip_header_row_number, which need not count it")
	}
	for _, column := range unbound {
		if !slices.Contains(bound, column) && g.in.data.Index(column) >= 0 {
			g.warned.log(g.log, g.in.id.Table+"."+column, diag.ColumnNotInFile.Warnf("the header of %q has no column %q, so it is null there", f.path, column).
				Suggest(column, spare))
		}
	}
	return bound, nil
}
