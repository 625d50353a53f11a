package file

import (
	"context"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// byPath places the rows of the binary format, which name their files. A file is staged
// like any other: its partition is its relativePath, and it is a part by itself.
type byPath struct{}

func (byPath) suit(c *sinkConfig) {
	c.partitionBy, c.partitionExpression, c.single, c.expression = nil, "", false, "${transactionId}"
}

// planBinary reports what keeps a table from being written as the binary format.
func (c *sinkConfig) planBinary(t *table.Table) {
	same := func(a, b table.Column) bool { return strings.EqualFold(a.Name, b.Name) && a.Type.Kind == b.Type.Kind }
	if !slices.EqualFunc(t.Columns, binaryColumns(), same) {
		c.set.Report("file_format_type", diag.BadOption.Errorf("the binary format needs the columns data (bytes), relativePath (string) and partIndex (bigint), and %q has %.300s", t.ID, t.RowType()).
			Fix("read the files with file_format_type = binary, or choose those columns with sink_columns"))
	}
	if c.createEmpty {
		c.set.Report("create_empty_file_when_no_data", diag.BadOption.Errorf("create_empty_file_when_no_data cannot be used with the binary format, whose rows name its files").Fix("remove it"))
	}
}

// write gives each run of one file's parts to that file.
func (byPath) write(ctx context.Context, w *writer, t *tableWriter, b *table.Batch) error {
	parts := b.Select(t.output, t.columns)
	paths, indexes := parts.Columns[1].(*array.String), parts.Columns[2].(*array.Int64)
	for from, to := 0, 0; from < b.Rows; from = to {
		name, first := paths.Value(from), indexes.Value(from)
		for to = from + 1; to < b.Rows && paths.Value(to) == name && indexes.Value(to) == first+int64(to-from); {
			to++
		}
		run := parts.Slice(from, to)
		if bad := checkRelative(name); bad != nil {
			for row := from; row < to; row++ {
				if err := w.lane.Reject(connector.BadRowOf(b, row, t.output.Columns[1].Name, bad)); err != nil {
					return err
				}
			}
			continue
		}
		f, err := w.fileFor(ctx, t, run, path.Clean(name), first)
		if err == nil {
			err = f.encode(ctx)
		}
		if err == nil {
			err = f.put(run)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) fileFor(ctx context.Context, t *tableWriter, run *table.Batch, name string, first int64) (*outFile, error) {
	const fix = "send each file's parts together and in order from 0, with no checkpoint between them, as a file source does"
	switch f := t.files[name]; {
	case run.Columns[0].NullN()+run.Columns[2].NullN() > 0:
		return nil, diag.BadFilePart.Errorf("a part of %q has a null for its data or its partIndex", name).Fix(fix)
	case first == 0:
		if err := w.endPart(ctx, t); err != nil {
			return nil, err
		}
		return w.fileOf(t, strings.Clone(name)), nil
	case f == nil || int64(f.rows) != first:
		return nil, diag.BadFilePart.Errorf("part %d of %q does not follow part %d", first, name, first-1).Fix(fix)
	default:
		return f, nil
	}
}

// name gives each ended file the path that its rows had.
func (byPath) name(_ *writer, t *tableWriter, d *delivery, _ string, taken map[string]bool) error {
	d.Fixed = true
	for _, part := range t.ended {
		f := part[0]
		final := path.Join(t.dir, f.partition)
		if taken[final] {
			return diag.BadFilePart.Errorf("two files would both be %q", final).Fix("put ${table_name} in path, or give each file its own relativePath")
		}
		taken[final], d.Files = true, append(d.Files, f.staged(f.partition))
	}
	return nil
}

// checkRelative refuses a path that any system could take to lead out of the sink's directory.
func checkRelative(name string) error {
	const fix = "give a file's path below the sink's directory, such as photos/cat.png"
	segments := strings.FieldsFunc(name, func(r rune) bool { return r == '/' || r == '\\' })
	switch {
	case !filepath.IsLocal(name) || name[0] == '\\' || slices.Contains(segments, ".."):
		return diag.UnwritableValue.Errorf("%.100q is not a path inside the sink's directory", name).Fix(fix)
	case path.Clean(name) == "." || strings.HasSuffix(name, "/") || strings.ContainsRune(name, 0) || overlong(name) != "":
		return diag.UnwritableValue.Errorf("%.100q cannot be the path of a file", name).Fix(fix)
	case slices.ContainsFunc(segments, func(s string) bool { return strings.HasPrefix(strings.ToLower(s), stagingPrefix) }):
		return diag.UnwritableValue.Errorf("%.100q has a name that is kept for staged files", name).Fix(fix)
	}
	return nil
}

// binaryWriter writes the bytes of parts as they are.
type binaryWriter struct {
	unbuffered
	out io.Writer
}

func (w binaryWriter) Write(b *table.Batch) error {
	_, err := w.out.Write(b.Columns[0].(*array.Binary).ValueBytes())
	return err
}

func (binaryWriter) Close() error { return nil }
