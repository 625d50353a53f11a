package file

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert-sync/culvert/internal/archive"
	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// reader reads the splits of one lane.
type reader struct {
	*source
	batchRows  int
	batchBytes int
	log        *slog.Logger
	buffer     []byte // of text, kept from file to file
	lines      lineMark
	textState  textState
}

// Open implements [connector.Source].
func (s *source) Open(_ context.Context, env connector.ReaderEnv) (connector.Reader, error) {
	return &reader{
		source: s, log: env.Log,
		batchRows: cmp.Or(env.BatchRows, math.MaxInt32), batchBytes: cmp.Or(env.BatchBytes, table.BatchSize),
	}, nil
}

func (r *reader) Close() error { return nil }

// reading is one call of Read.
type reading struct {
	*reader
	in   *input
	spec splitSpec
	size int64
	send connector.Send

	opener *opener
	passed []int       // see [position]
	packed *packedFile // that the rows come out of, if any

	file     int   // the one being read
	behind   int64 // the bytes of the files before it
	progress int64
	// rows holds text that is decoded and not yet sent, perhaps of several files.
	rows       *table.Builder
	partitions []*table.ColumnBuilder
	values     []arrow.Array // the one value of each partition, for this file
	decoder    format.Decoder
	shape      *shape // that the decoder was made for
}

func (r *reader) Read(ctx context.Context, split connector.Split, send connector.Send) error {
	spec, err := storedSpec.Decode(split.Spec)
	if err != nil {
		return err
	}
	at, err := storedPosition.Decode(split.Position)
	if err != nil {
		return err
	}
	if at.File < 0 || at.File > len(spec.Files) {
		return storedPosition.Damaged()
	}
	in, err := r.inputOf(spec.Input)
	if err != nil {
		return err
	}
	g := &reading{reader: r, in: in, spec: spec, size: split.Size, send: send, file: at.File, rows: table.NewBuilder(in.data)}
	for _, c := range in.partitions {
		g.partitions = append(g.partitions, table.NewColumnBuilder(c.Type))
	}
	for _, f := range spec.Files[:at.File] {
		g.behind += f.Size
	}
	g.passed = slices.DeleteFunc(at.Passed, func(file int) bool { return file >= g.file })
	g.opener = in.opener(ctx, spec.Files, g.file)
	defer g.opener.close()
	err = g.readFiles(ctx, at.Within)
	if err != nil && in.watch != nil && spec.Part == nil && diag.From(err, diag.FileAccess).Code == diag.FileChanged {
		// The lane drops what it has not committed, and passes the file over when it comes back.
		return diag.Transient(err)
	}
	return err
}

func (g *reading) readFiles(ctx context.Context, resume *within) error {
	for spec := g.spec; g.file < len(spec.Files); resume = nil {
		if err := g.readFile(ctx, resume); err != nil {
			return err
		}
		// Small files share a batch. Ending it early keeps its end out of the
		// middle of the next, which can then still be mended if it is bad.
		if g.file == len(spec.Files)-1 || g.halfFull() {
			if err := g.emit(g.rows.Finish(), nil, nil, 0); err != nil {
				return err
			}
		}
		g.file, g.behind = g.file+1, g.behind+spec.Files[g.file].Size
	}
	return nil
}

func (g *reading) halfFull() bool {
	return g.rows.Rows() >= (g.batchRows+1)/2 || g.rows.Size() >= g.batchBytes/2
}

func (g *reading) readFile(ctx context.Context, resume *within) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	listed := g.spec.Files[g.file]
	f, err := g.openNext(resume != nil)
	if f == nil {
		return err
	}
	defer f.close()
	from, to := within{}, int64(math.MaxInt64)
	if p := g.spec.Part; p != nil {
		from.Offset, to, err = p.From, p.To, g.in.stillHolds(f, listed.stamp, p.Framing)
	}
	if resume != nil && err == nil {
		from, err = *resume, g.in.stillHolds(f, resume.stamp, resume.Framing)
	}
	switch {
	case err != nil || f.Size == 0:
		return err
	case from.Offset < 0 || from.Row < 0 || from.Entry < 0:
		return storedPosition.Damaged()
	}
	if err := g.setPartitions(f.path); err != nil {
		return err
	}
	var packed *archive.File
	if g.spec.Part == nil && g.in.format.entries != nil {
		packed, err = g.in.unpack(f)
	}
	switch {
	case err != nil:
		err = placed(err, f.path, 0)
	case packed != nil:
		err = g.readEntries(ctx, f, packed, from)
	default:
		err = g.in.contents(g, ctx, f, from, to)
	}
	// A file that changed under the reader explains any other failure.
	return cmp.Or(f.unchanged(), err)
}

// openNext returns no file for a watched one that is passed over.
func (g *reading) openNext(begun bool) (*openFile, error) {
	f, err := g.opener.openNext()
	listed := g.spec.Files[g.file]
	if g.in.watch == nil || g.spec.Part != nil || err == nil && f.same(listed.stamp) {
		return f, err
	}
	gone := false
	if err == nil {
		f.close()
	} else if code := diag.From(err, diag.FileAccess).Code; code == diag.FileNotFound {
		gone = true
	} else if code != diag.FileChanged {
		return nil, err
	}
	switch g.passed = append(g.passed, g.file); {
	case gone:
		diag.Log(g.log, diag.WatchedFileChanged.Warnf("%q went away before all its rows were read", listed.Path).Fix("if they are wanted, put it back"))
	case begun:
		diag.Log(g.log, diag.WatchedFileChanged.Warnf("%q changed after some of its rows were committed, and will be read again from its start", listed.Path))
	default:
		g.log.Info("a file has changed since it was found, and waits until it is quiet", "file", printable(string(listed.Path)))
	}
	return nil, nil
}

func (g *reading) setPartitions(file string) error {
	if len(g.partitions) == 0 {
		return nil
	}
	found := g.in.partitionsOf(file)
	g.values = make([]arrow.Array, len(g.partitions))
	for i, c := range g.in.partitions {
		escaped, ok := found[c.Name]
		text, value := unescape(escaped), table.NewColumnBuilder(c.Type)
		if !utf8.ValidString(text) {
			return diag.BadEncoding.Errorf("the partition %q in %q is not UTF-8", c.Name, file).Fix("rename it, or set parse_partition_from_path = false")
		}
		if !ok || escaped == nullPartition {
			value.AppendNull()
		} else if err := scalar.NewParser(c.Type, scalar.Formats{})(value, []byte(text)); err != nil {
			return placed(fmt.Errorf("the partition %q: %w", c.Name, err), file, 0)
		}
		g.values[i] = value.Finish()
	}
	return nil
}

// fillPartitions extends the partition columns to rows with this file's values.
func (g *reading) fillPartitions(rows int) {
	for i, c := range g.partitions {
		for c.Len() < rows {
			c.AppendFrom(g.values[i], 0)
		}
	}
}

// emit sends rows that end inside the current file, done bytes into what the
// split has of it, or with at nil at its end.
func (g *reading) emit(rows *table.Batch, bad []connector.BadRow, at *within, done int64) error {
	next, size := position{File: g.file, Within: at, Passed: g.passed}, g.spec.Files[g.file].Size
	if at == nil {
		next.File, done = g.file+1, size
	} else if g.packed != nil {
		at.stamp, at.Entry, done = g.packed.stamp, g.packed.entry, g.packed.Consumed()
	}
	g.progress = max(g.progress, min(g.size, g.behind+min(done, size)))
	return g.sendRows(rows, connector.Chunk{Bad: bad, Position: storedPosition.Encode(next), Progress: g.progress})
}

func (g *reading) sendRows(rows *table.Batch, chunk connector.Chunk) error {
	if rows.Rows > 0 {
		all := slices.Clip(rows.Columns)
		for _, c := range g.partitions {
			all = append(all, c.Finish())
		}
		chunk.Events = []table.Event{table.Arrange(g.in.output, rows.Rows, all, g.in.columns)}
	}
	return g.send(chunk)
}
