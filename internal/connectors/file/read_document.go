package file

import (
	"context"
	"errors"
	"io"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/cell"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// document is a file whose rows can be reached only by passing those before them.
type document interface {
	// Next moves to the next row, and reports whether there is one.
	Next() (bool, error)
	Append(into *table.Builder) *format.RecordError
	// Where names the row for people.
	Where(bad *format.RecordError) string
}

// openDocument starts at the top of a document, to fill builders of wanted.
type openDocument func(wanted *table.Table, o cell.Options) (document, error)

// Rows of a document that are surveyed: at least, and while they leave a doubt.
const (
	fewestSurveyed = 64
	mostSurveyed   = 100_000
)

// surveyed opens a document with the spelling of numbers and dates that its first rows show.
func (in *input) surveyed(open openDocument, o cell.Options) (document, error) {
	if !o.Formats.Spelling.Lenient {
		return open(in.data, o)
	}
	looking, values := o, table.NewBuilder(in.declared)
	survey := new(scalar.Survey)
	looking.Formats.Survey = survey
	d, err := open(in.declared, looking)
	if err != nil {
		return nil, err
	}
	for row := 0; row < fewestSurveyed || row < mostSurveyed && survey.Doubtful(false); row++ {
		more, err := d.Next()
		if diag.IsTransient(err) { // another attempt must find the same spelling
			return nil, err
		} else if !more { // any other failure is reported after the rows before it
			break
		}
		if d.Append(values) == nil && values.Size() > table.BatchSize {
			values.Finish()
		}
	}
	o.Formats.Spelling = survey.Settle(o.Formats.Spelling, false)
	return open(in.data, o)
}

// readDocument sends the rows after the first skip.
func (g *reading) readDocument(ctx context.Context, f *metered, d document, skip int64) error {
	for row := int64(1); ; row++ {
		more, err := d.Next()
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			return err
		case !more && row <= skip:
			return storedPosition.Damaged()
		case !more:
			g.fillPartitions(g.rows.Rows())
			return nil
		case row <= skip:
			continue
		}
		var bad []connector.BadRow
		if record := d.Append(g.rows); record != nil {
			if err := f.unchanged(); err != nil {
				return err
			}
			bad = append(bad, g.badRow(d.Where(record), record, nil))
		}
		if bad != nil || g.rows.Rows() >= g.batchRows || g.rows.Size() >= g.batchBytes {
			g.fillPartitions(g.rows.Rows())
			if err := g.emit(g.rows.Finish(), bad, &within{stamp: f.stamp, Row: row, Framing: g.in.framing}, f.read); err != nil {
				return err
			}
		}
	}
}

// metered counts the bytes that are read, for the progress bar. It also ends a
// long search for the next row when the job stops.
type metered struct {
	*openFile
	stopped func() error
	read    int64
}

func (m *metered) ReadAt(p []byte, offset int64) (int, error) {
	if err := m.stopped(); err != nil {
		return 0, err
	}
	n, err := m.openFile.ReadAt(p, offset)
	if m.read += int64(n); err != nil && !errors.Is(err, io.EOF) {
		err = storeError(err)
	}
	return n, err
}
