package journal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/format/message"
	"github.com/culvert-sync/culvert/internal/localpath"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

// Sink returns the Journal sink plugin.
func Sink() connector.SinkPlugin {
	return connector.SinkPlugin{
		Info:    connector.Info{Name: name, Summary: "Appends rows to a folder of JSON lines.", Notes: notes},
		Options: func() option.Declarer { return new(sink) },
		Plan: func(_ context.Context, env connector.SinkEnv) (connector.Sink, error) {
			s := &sink{index: env.Index}
			if !env.Decode(nil, s) { // no option depends on the table
				return s, nil
			}
			return s, env.Confine.Check(s.path)
		},
	}
}

type sink struct {
	folder
	index int
}

func (*sink) Traits() connector.SinkTraits {
	return connector.SinkTraits{Guarantee: connector.AtLeastOnce}
}

// Open gives each attempt a file of its own, so that a frozen one which wakes spoils nothing.
// It does not create the file, because recovery opens writers too.
func (s *sink) Open(_ context.Context, lane connector.Lane) (connector.Writer, error) {
	name := fmt.Sprintf("%s-%d-%d-%d-%d-%d%s", lane.Job.Incarnation, s.index, lane.Source, lane.Index, lane.Epoch.Generation, lane.Epoch.Attempt, extension)
	return &writer{sink: s, name: name, reject: lane.Reject}, nil
}

type writer struct {
	*sink
	name     string
	reject   func(connector.BadRow) error
	encoders connector.PerTable[*message.Encoder]
	file     *os.File
	lines    []byte
}

func (w *writer) Write(_ context.Context, b *table.Batch) error {
	encoder, err := w.encoders.Get(b.Table, message.NewJSONEncoder)
	if err != nil {
		return err
	}
	w.lines = w.lines[:0]
	for row := range b.Rows {
		if longer, err := encoder.Append(w.lines, b, row); err == nil {
			w.lines = longer
			w.lines = append(w.lines, '\n')
		} else if err := w.reject(connector.Unwritable(b, row, err)); err != nil {
			return err
		}
	}
	return w.failure(w.append(w.lines))
}

func (w *writer) append(lines []byte) (err error) {
	if w.file == nil {
		if w.file, err = os.OpenFile(filepath.Join(w.path, w.name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err != nil {
			return err
		}
	}
	_, err = w.file.Write(lines)
	return err
}

// Prepare makes the rows durable, and so has no token to give.
func (w *writer) Prepare(context.Context, int64) (connector.Token, error) {
	if w.file == nil {
		return nil, nil
	}
	return nil, w.failure(errors.Join(w.file.Sync(), localpath.SyncDir(w.path)))
}

func (w *writer) Close() error {
	if w.file == nil {
		return nil
	}
	return w.failure(w.file.Close())
}
