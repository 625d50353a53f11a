package file

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/table"
)

const binaryFormat fileFormat = "binary"

func binarySpec() formatSpec {
	return formatSpec{
		name: binaryFormat, read: (*tableConfig).planBinary, placement: byPath{}, compressed: noPart,
		write: func(c *sinkConfig, t *table.Table) newFormat {
			c.planBinary(t)
			return stateless(func(w io.Writer) (formatWriter, error) { return binaryWriter{out: w}, nil })
		},
	}
}

// binaryColumns are those of the binary format, in a source and a sink.
func binaryColumns() []table.Column {
	return []table.Column{
		{Name: "data", Type: table.Of(table.Bytes)},
		{Name: "relativePath", Type: table.Of(table.String)},
		{Name: "partIndex", Type: table.Of(table.BigInt)},
	}
}

func (c *tableConfig) planBinary(in *input) (readContents, error) {
	parts := *in.declared
	if len(parts.Columns) > 0 && !parts.RowType().Equal((&table.Table{Columns: binaryColumns()}).RowType()) {
		c.set.Report("schema", diag.IgnoredOption.Warnf("the schema's columns have no effect on binary files, which give data, relativePath and partIndex").Fix("remove them"))
	}
	parts.Columns, parts.PrimaryKey = binaryColumns(), nil
	in.declared, in.partitioned = &parts, false
	size := c.chunkSize
	if c.wholeFiles {
		size = math.MaxInt64
	}
	return func(g *reading, ctx context.Context, f *openFile, _ within, _ int64) error {
		return g.readBinary(ctx, f, min(size, f.Size))
	}, nil
}

// readBinary sends a file's bytes. It gives no position inside the file, so that
// a checkpoint never falls there and a sink can publish each file whole.
func (g *reading) readBinary(ctx context.Context, f *openFile, size int64) error {
	name, below := strings.CutPrefix(f.path, g.in.listing.prefix())
	if !below {
		name = path.Base(f.path)
	}
	switch {
	case !utf8.ValidString(name):
		return diag.BadEncoding.Errorf("the name of %q is not UTF-8", f.path).Fix("rename it")
	case size > format.MaxRecord:
		return diag.RecordTooLarge.Errorf("%q has %d bytes, and a row may have %d MiB", f.path, f.Size, format.MaxRecord>>20).Fix("remove binary_complete_file_mode")
	}
	// Each read is of whole parts.
	block, begun := make([]byte, min(f.Size, max(1, blockSize/size)*size)), false
	for offset := int64(0); offset < f.Size; offset += int64(len(block)) {
		block = block[:min(int64(len(block)), f.Size-offset)]
		if n, err := f.ReadAt(block, offset); n < len(block) || ctx.Err() != nil {
			if errors.Is(err, io.EOF) {
				err = io.ErrUnexpectedEOF
			}
			return cmp.Or(ctx.Err(), placed(err, f.path, 0))
		}
		for at := int64(0); at < int64(len(block)); at += size {
			if g.rows.Rows() >= g.batchRows || g.rows.Size() >= g.batchBytes && g.rows.Rows() > 0 {
				if err := g.sendRows(g.rows.Finish(), connector.Chunk{Progress: g.progress}); err != nil {
					return err
				}
				begun = true
			}
			g.appendPart(block[at:min(at+size, int64(len(block)))], name, (offset+at)/size)
		}
	}
	if err := f.unchanged(); err != nil || !begun {
		return err
	}
	return g.emit(g.rows.Finish(), nil, nil, 0)
}

func (g *reading) appendPart(data []byte, name string, index int64) {
	for i, c := range g.rows.Table.Columns {
		switch into := g.rows.Columns[i]; c.Name {
		case "data":
			into.AppendBytes(data)
		case "relativePath":
			into.AppendString(name)
		default:
			into.AppendInt64(index)
		}
	}
	g.rows.EndRow()
}
