package journal

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/culvert-sync/culvert/internal/confine"
	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connector/stored"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/message"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/schema"
	"github.com/culvert-sync/culvert/internal/table"
)

// Source returns the Journal source plugin.
func Source() connector.SourcePlugin {
	return connector.SourcePlugin{
		Info: connector.Info{Name: name, Summary: "Reads a folder of JSON lines.", Notes: notes},
		New:  func() connector.SourceConfig { return new(source) },
	}
}

type source struct {
	folder
	schema *schema.Config

	table  *table.Table
	limits *confine.Limits
}

func (s *source) Declare(set *option.Set) {
	s.folder.Declare(set)
	option.Object(set, &s.schema, "schema", "The columns of a line.").Required()
}

func (s *source) Plan(_ context.Context, env connector.SourceEnv) (connector.Source, error) {
	s.table, s.limits = s.schema.Table(env.DefaultID, name), env.Confine
	return s, s.limits.Check(s.path)
}

func (s *source) Tables() []*table.Table { return []*table.Table{s.table} }

func (*source) Traits() connector.SourceTraits {
	return connector.SourceTraits{Guarantee: connector.ExactlyOnce}
}

// position is a place in a file, at the start of a line.
type position struct {
	Offset int64 `json:"offset"`
}

var storedPosition = stored.Format[position]{Name: "position", Version: 1}

// Enumerate adds a split for each file. When it runs again, the pool keeps those that it knows.
func (s *source) Enumerate(ctx context.Context, pool connector.Pool) error {
	entries, err := os.ReadDir(s.path)
	if err != nil {
		return s.failure(err)
	}
	var splits []connector.Split
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return s.failure(err)
		}
		if info.Mode().IsRegular() && filepath.Ext(entry.Name()) == extension {
			splits = append(splits, connector.Split{ID: entry.Name(), Size: info.Size()})
		}
	}
	return pool.Add(ctx, nil, splits...)
}

func (s *source) Open(_ context.Context, env connector.ReaderEnv) (connector.Reader, error) {
	return &reader{s, connector.NewBatcher(env, s.table, message.NewJSONDecoder(s.table))}, nil
}

type reader struct {
	*source
	batch *connector.Batcher
}

func (r *reader) Read(_ context.Context, split connector.Split, send connector.Send) error {
	at, err := storedPosition.Decode(split.Position)
	if err != nil {
		return err
	}
	file, err := r.open(split.ID)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()

	flush := func() error {
		chunk := r.batch.Chunk(storedPosition.Encode(at))
		chunk.Progress = at.Offset
		return send(chunk)
	}
	lines := wholeLines(io.NewSectionReader(file, at.Offset, split.Size-at.Offset))
	for lines.Scan() {
		r.batch.Add(lines.Bytes(), func() string { return fmt.Sprintf("%s at byte %d", split.ID, at.Offset) })
		if at.Offset += int64(len(lines.Bytes())) + 1; r.batch.Full() {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	if err := lines.Err(); err != nil {
		return r.failure(err)
	}
	return flush()
}

func (r *reader) open(name string) (*os.File, error) {
	path := filepath.Join(r.path, name)
	if err := r.limits.Check(path); err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	return file, r.failure(err)
}

func (*reader) Close() error { return nil }

// wholeLines leaves out a last line that a crash cut short. Its row was written again.
func wholeLines(from io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, format.MaxRecord)
	lines.Split(func(data []byte, _ bool) (int, []byte, error) {
		if end := bytes.IndexByte(data, '\n'); end >= 0 {
			return end + 1, data[:end], nil
		}
		return 0, nil, nil
	})
	return lines
}
