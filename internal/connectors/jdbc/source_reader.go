package jdbc

import (
	"context"
	"log/slog"
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// sourceReader reads one lane's splits, with one statement for each table, over one connection.
type sourceReader struct {
	source   *source
	env      connector.ReaderEnv
	session  dialect.Session
	replaced []*sourceReplaced
	viewless []*sourceInput // those that it has warned of
}

// sourceReplaced counts the values of a column that one policy replaced.
type sourceReplaced struct {
	in            *sourceInput
	column        string
	why           string
	count, logged int64
}

func (s *source) Open(_ context.Context, env connector.ReaderEnv) (connector.Reader, error) {
	return &sourceReader{source: s, env: env, session: dialect.Session{Server: s.server}}, nil
}

func (r *sourceReader) Read(ctx context.Context, part connector.Split, send connector.Send) error {
	spec, err := storedSpec.Decode(part.Spec)
	if err != nil {
		return err
	}
	for _, spec := range append([]sourceSpec{spec}, spec.Then...) {
		if err := r.read(ctx, spec, send); err != nil {
			return err
		}
	}
	return nil
}

func (r *sourceReader) read(ctx context.Context, spec sourceSpec, send connector.Send) error {
	in, err := r.source.storedInput(spec.Table, spec.Shape)
	if err != nil {
		return err
	}
	rows, err := in.within(in.rows(r.source.server, spec.Slice.Condition), spec.Window).In(spec.Range)
	if err != nil {
		return err
	}
	selected := in.selected()
	if in.used != nil {
		rows.Columns = selected.Columns
	}
	query := rows.Select()
	if in.query != "" && in.filter == "" && rows.Where == nil {
		query.SQL = in.query + "\n" // inside another statement it could lose its order
	}

	var sent bool
	var refused error // by send, which is no fault of the database
	err = r.session.Try(ctx, in.scope, func(conn dialect.Conn) error {
		into := dialect.NewReceiver(selected, r.env.BatchRows, r.env.BatchBytes, func(b *table.Batch, bad []connector.BadRow) error {
			for i := range bad {
				bad[i].Table = in.out
			}
			chunk := connector.Chunk{Bad: bad}
			if sent = true; b.Rows > 0 {
				chunk.Events = []table.Event{in.widen(b)}
			}
			refused = send(chunk)
			return refused
		})
		into.Replaced = func(column int, why string) { r.tally(in, selected.Columns[column].Name, why).count++ }
		if err := r.inSlice(ctx, conn, in, spec.Slice, func() error { return conn.Read(ctx, query, into) }); err != nil {
			return err
		}
		return into.Flush()
	}, func() bool { return !sent })
	if refused != nil {
		return refused
	}
	for _, tally := range r.replaced {
		if tally.logged == 0 {
			tally.log(r.env.Log, "so far")
		}
	}
	return in.blame(err)
}

// inSlice runs read where the slice, if there is one, means what it did when it was cut.
func (r *sourceReader) inSlice(ctx context.Context, conn dialect.Conn, in *sourceInput, slice sourceSlice, read func() error) error {
	if slice.Condition == "" {
		return read()
	}
	slicer, ok := conn.(dialect.Slicer)
	if !ok {
		return diag.JobChanged.Errorf("it was divided in another kind of database").Fix("resume with the URL as it was, or run the job afresh")
	}
	unchanged := func() error {
		_, layout, err := slicer.Slices(ctx, in.name, 2)
		if err == nil && layout != slice.Layout {
			return diag.TableRewritten.Errorf("it was rewritten after the job had divided it").Fix("run the job afresh")
		}
		return err
	}
	checked := func() error {
		if err := unchanged(); err != nil {
			return err
		}
		if err := read(); err != nil {
			return err
		}
		return unchanged() // the read may have waited for a rewrite
	}
	if sharer, ok := conn.(dialect.Snapshotter); ok && slice.View != "" {
		if ran, err := sharer.Within(ctx, slice.View, checked); ran || err != nil {
			return err
		}
		if !slices.Contains(r.viewless, in) {
			r.viewless = append(r.viewless, in)
			diag.Log(r.env.Log, diag.SnapshotLost.Warnf("%s has no key and is no longer read in one view, so rows that were updated since the job began may be missed or repeated", in.label()).
				Fix("if it is being updated, run the job afresh"))
		}
	}
	return checked()
}

func (r *sourceReader) tally(in *sourceInput, column, why string) *sourceReplaced {
	for _, tally := range slices.Backward(r.replaced) {
		if tally.in == in && tally.column == column && tally.why == why {
			return tally
		}
	}
	tally := &sourceReplaced{in: in, column: column, why: why}
	r.replaced = append(r.replaced, tally)
	return tally
}

func (t *sourceReplaced) log(log *slog.Logger, when string) {
	t.logged = t.count
	diag.Log(log, diag.ValuesReplaced.Warnf("%s, column %q: %s; this lane has replaced %d %s", t.in.label(), t.column, t.why, t.count, when))
}

func (r *sourceReader) Close() error {
	for _, tally := range r.replaced {
		if tally.count > tally.logged {
			tally.log(r.env.Log, "in all")
		}
	}
	r.session.Close()
	return nil
}
