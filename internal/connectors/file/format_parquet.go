package file

import (
	"context"
	"fmt"
	"io"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/parquet"
	"github.com/culvert-sync/culvert/internal/table"
)

const parquetFormat fileFormat = "parquet"

func parquetSpec() formatSpec {
	return formatSpec{
		name: parquetFormat, ending: ".parquet", takes: []string{"compress_codec"},
		describe: (*tableConfig).planParquet, fits: checkParquet, cut: cutParquet, write: (*sinkConfig).planParquet,
		read:       func(*tableConfig, *input) (readContents, error) { return (*reading).readParquet, nil },
		reread:     func(*sinkConfig, *tableConfig) error { return nil },
		compressed: eachPage,
		columnar: func(c *sinkConfig, t *table.Table) func(*table.Batch) error {
			return parquet.NewScreen(t, c.parquet).Check
		},
	}
}

func (c *sinkConfig) planParquet(t *table.Table) newFormat {
	if err := parquet.Check(t, c.parquet); err != nil && len(t.Columns) > 0 {
		reportNamed(c.set, err)
	}
	return stateless(func(w io.Writer) (formatWriter, error) { return parquet.NewWriter(w, t, c.parquet) })
}

// withFooter calls use with a Parquet file, and names the file in any error.
func (in *input) withFooter(ctx context.Context, path rawPath, use func(*parquet.File) error) error {
	f, err := in.open(ctx, path)
	if err != nil {
		return err
	}
	defer f.close()
	file, err := parquet.Open(f, f.Size)
	if err == nil {
		err = use(file)
	}
	return placed(err, f.path, 0)
}

// planParquet takes the columns from the first file. The schema selects none,
// but overrides those that it names.
func (c *tableConfig) planParquet(ctx context.Context, in *input, first rawPath) error {
	return in.withFooter(ctx, first, func(file *parquet.File) error {
		stored := *in.declared
		var err error
		if stored.Columns, err = file.Columns(); err != nil {
			return err
		}
		names := stored.Names()
		for _, column := range in.declared.Columns {
			if i := indexOf(names, column.Name); i >= 0 {
				stored.Columns[i] = column
				continue
			}
			c.set.Report("schema", diag.ColumnNotInFile.Warnf("%q has no column %q, so the schema's is ignored", first, column.Name).
				Fix("take it out of the schema").Suggest(column.Name, names))
		}
		in.declared = &stored
		return nil
	})
}

func checkParquet(ctx context.Context, in *input, first rawPath) error {
	return in.withFooter(ctx, first, func(file *parquet.File) error { return file.Check(in.data) })
}

func (g *reading) readParquet(ctx context.Context, f *openFile, from within, to int64) error {
	file, err := parquet.Open(f, f.Size)
	if err == nil {
		err = file.Check(g.in.data)
	}
	if err != nil {
		return placed(err, f.path, 0)
	}
	if columns, err := file.Columns(); err == nil && len(columns) > len(g.in.declared.Columns) && !g.in.projects {
		g.warned.log(g.log, g.in.id.Table, diag.ColumnNotInFile.Warnf("%q has %d columns, and only the %d of the first file are read", f.path, len(columns), len(g.in.declared.Columns)).
			Fix("read such files as a table of their own, or name the columns in read_columns"))
	}
	groups := file.RowGroups()
	to = min(to, int64(len(groups)))
	if from.Offset > to {
		return storedPosition.Damaged()
	}
	var first int64
	if g.spec.Part != nil {
		first = min(g.spec.Part.From, from.Offset)
	}
	done, left := totalOf(groups[first:from.Offset]).Bytes, totalOf(groups[from.Offset:to]).Rows-from.Row
	at := within{stamp: f.stamp, Offset: from.Offset, Row: from.Row}
	for ; left > 0 && at.Offset < to; at.Offset, at.Row = at.Offset+1, 0 {
		group := groups[at.Offset]
		rows, err := file.NewReader(int(at.Offset), at.Row, g.in.data)
		if err != nil {
			return placed(err, f.path, 0)
		}
		for at.Row < group.Rows {
			b, unreadable, err := rows.Next(g.batchRows, g.batchBytes)
			if err != nil {
				return placed(err, f.path, 0)
			}
			g.fillPartitions(b.Rows)
			var bad []connector.BadRow
			for _, u := range unreadable {
				bad = append(bad, g.badRow(fmt.Sprintf("%s, row %d", printable(f.path), u.Row), u.RecordError, nil))
			}
			taken := int64(b.Rows + len(bad))
			at.Row, left = at.Row+taken, left-taken
			end := &at
			if err = ctx.Err(); left == 0 {
				end, err = nil, f.unchanged()
			}
			if err == nil {
				err = g.emit(b, bad, end, done+int64(float64(group.Bytes)*float64(at.Row)/float64(group.Rows)))
			}
			if err != nil {
				return err
			}
		}
		done += group.Bytes
	}
	return nil
}

func totalOf(groups []parquet.RowGroup) (total parquet.RowGroup) {
	for _, g := range groups {
		total.Rows, total.Bytes = total.Rows+g.Rows, total.Bytes+g.Bytes
	}
	return total
}

func cutParquet(_ *input, f *openFile) (cutter, error) {
	file, err := parquet.Open(f, f.Size)
	if err != nil {
		return nil, err
	}
	return groupCutter(file.RowGroups()), nil
}

// groupCutter cuts a Parquet file between its row groups.
type groupCutter []parquet.RowGroup

func (groupCutter) scans() bool { return false }

func (c groupCutter) next(_ context.Context, from, size int64) (to, bytes int64, last bool, err error) {
	for to = from; to < int64(len(c)) && (to == from || bytes+c[to].Bytes/2 < size); to++ {
		bytes += c[to].Bytes
	}
	return to, bytes, to >= int64(len(c)), nil
}
