package file

import (
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// writer stages the files of one attempt of a lane.
type writer struct {
	*sink
	lane      connector.Lane
	tables    map[table.ID]*tableWriter
	next      map[string]int64 // part numbers, by series
	staged    int              // files begun
	backlog   backlog
	buffering map[*outFile]bool // the columnar files that are begun
	scratch   scratch
	finishes  errgroup.Group // of files that have ended; Prepare and Close wait for it
}

// tableWriter holds what a lane has staged for one table since the last checkpoint.
type tableWriter struct {
	*target
	open openFormat
	// A part is up to batch_size rows, in one file for each partition.
	files  map[string]*outFile // of the current part, by partition
	spills []string            // of the current part
	rows   int
	ended  [][]*outFile
	// updating is the partition of the update whose new row comes next.
	updating []byte
}

// Open implements [connector.Sink].
func (s *sink) Open(_ context.Context, lane connector.Lane) (connector.Writer, error) {
	w := &writer{sink: s, lane: lane, tables: map[table.ID]*tableWriter{}, next: map[string]int64{}, buffering: map[*outFile]bool{}}
	w.finishes.SetLimit(parallelSyncs)
	for _, raw := range []connector.Token{lane.Settled, lane.Pending} {
		t, err := storedToken.Decode(raw)
		if err != nil {
			return nil, err
		}
		for series, part := range t.Next {
			w.next[series] = max(w.next[series], part)
		}
	}
	return w, nil
}

func (w *writer) Write(ctx context.Context, b *table.Batch) error {
	if err := ctx.Err(); err != nil || b.Rows == 0 {
		return err
	}
	t, err := w.tableOf(b.Table.ID)
	if err == nil {
		err = w.follow(ctx, t, b.Table)
	}
	if err == nil {
		err = w.checkKinds(t.target, b)
	}
	if err == nil {
		err = t.config.placement().write(ctx, w, t, b)
	}
	return storeError(err)
}

func (w *writer) tableOf(id table.ID) (t *tableWriter, err error) {
	if t = w.tables[id]; t != nil {
		return t, nil
	}
	if w.byID[id] == nil {
		return nil, diag.PluginFailed.Errorf("the sink was not planned for the table %q", id)
	}
	t = &tableWriter{target: w.byID[id], files: map[string]*outFile{}}
	w.tables[id] = t
	return t, w.openFormat(t)
}

func (w *writer) openFormat(t *tableWriter) (err error) {
	t.open, err = t.newFormat(&w.scratch, func(problem *diag.Error) { w.warned.log(w.lane.Job.Log, t.input.ID.String(), problem) })
	return err
}

func (w *writer) checkKinds(t *target, b *table.Batch) error {
	for c, marks := range b.Unchanged {
		used := slices.Contains(t.columns, c) || slices.Contains(t.partitions.columns, c)
		if used && slices.Contains(marks, true) {
			return diag.UnwritableValue.Errorf("an update of %q leaves out the unchanged value of the column %q, and a file cannot keep the old one", b.Table.ID, b.Table.Columns[c].Name).
				Fix("have the source send whole rows (REPLICA IDENTITY FULL in PostgreSQL), or leave the column out of sink_columns")
		}
	}
	if at := slices.IndexFunc(b.Kinds, func(k table.RowKind) bool { return k != table.Insert }); at >= 0 && !t.config.format.changes() {
		w.warned.log(w.lane.Job.Log, "", diag.ChangesAppended.Warnf("%q has rows of the kind %s, which are appended to the files like any other", b.Table.ID, b.Kinds[at]).
			Fix("keep the kind in a column with RowKindExtractor, drop such rows with FilterRowKind, or write debezium_json"))
	}
	return nil
}

// endPart ends the table's files, and has them synced while the lane goes on.
func (w *writer) endPart(ctx context.Context, t *tableWriter) error {
	var part []*outFile
	for _, partition := range slices.Sorted(maps.Keys(t.files)) {
		f := t.files[partition]
		if err := f.end(ctx); err != nil {
			return err
		}
		delete(t.files, partition)
		delete(w.buffering, f)
		if f.rows == 0 { // all were rejected
			if err := errors.Join(f.abandon(), w.store.Remove(ctx, f.path)); err != nil {
				return err
			}
			continue
		}
		w.finishes.Go(diag.Guarded(f.out.Finish))
		part = append(part, f)
	}
	for _, spilled := range t.spills {
		if err := w.store.Remove(ctx, spilled); err != nil {
			return err
		}
	}
	if t.spills, t.rows = nil, 0; part != nil {
		t.ended = append(t.ended, part)
	}
	return nil
}

func (w *writer) Prepare(ctx context.Context, checkpoint int64) (connector.Token, error) {
	var prepared token
	dirs, taken := map[string]bool{}, map[string]bool{}
	for _, target := range w.targets {
		t := w.tables[target.input.ID]
		if t == nil {
			continue
		}
		if err := w.endPart(ctx, t); err != nil {
			return nil, storeError(err)
		}
		if t.ended == nil {
			continue
		}
		d := delivery{
			Staging: rawPath(w.staging(w.lane.Job.Life(), t.tmp)), Dir: rawPath(t.dir),
			Fixed: t.naming.fixed(), Empty: rawPath(w.emptyPath(w.lane.Job, t.target)),
		}
		if err := t.config.placement().name(w, t, &d, transactionID(w.index, w.lane, checkpoint), taken); err != nil {
			return nil, err
		}
		prepared.Deliveries = append(prepared.Deliveries, d)
		dirs[string(d.Staging)], dirs[t.tmp], t.ended = true, true, nil
	}
	if err := errors.Join(syncAll(ctx, w.store, dirs), w.finishes.Wait()); err != nil {
		return nil, storeError(err)
	}
	// Only the last token reaches the next attempt, so each has every counter.
	prepared.Next = maps.Clone(w.next)
	maps.DeleteFunc(prepared.Next, func(series string, _ int64) bool { return w.unique[series] })
	if len(prepared.Deliveries)+len(prepared.Next) == 0 {
		return nil, nil
	}
	return storedToken.Encode(prepared), nil
}

func (w *writer) Close() error {
	_ = w.finishes.Wait() // these files were never prepared, or Prepare reported the failure
	var err error
	for _, t := range w.tables {
		for _, f := range t.files {
			err = errors.Join(err, f.abandon())
		}
	}
	return storeError(err)
}
