package mysql

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/connectors/cdc"
	"github.com/culvert-sync/culvert/internal/connectors/cdc/mysql/binlog"
	"github.com/culvert-sync/culvert/internal/connectors/cdc/mysql/ddl"
	jdbc "github.com/culvert-sync/culvert/internal/connectors/jdbc/mysql"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// maxShadows is how many other tables' definitions are remembered.
const maxShadows = 16

// parse reads a statement, and folds its names.
func (s *server) parse(q binlog.Query) ddl.Statement {
	text, err := binlog.ToUTF8(s.charsetsOf[q.Collation], q.Text)
	if err != nil {
		text = q.Text
	}
	statement := ddl.Parse(string(text), string(q.Database), ddl.Mode(q.Mode))
	for i, id := range statement.Tables {
		statement.Tables[i] = s.fold(id)
	}
	statement.Like, statement.NewName = s.fold(statement.Like), s.fold(statement.NewName)
	return statement
}

func (s *server) collationIn(database string) string {
	return cmp.Or(s.databases[database], s.variables["collation_server"])
}

func (f *follower) statement(ctx context.Context, q binlog.Query) error {
	text := string(q.Text[:min(len(q.Text), 1000)])
	if rest, ok := strings.CutPrefix(text, "XA "); ok {
		return f.xaStatement(ctx, rest)
	}
	if name, ok := strings.CutPrefix(text, "SAVEPOINT "); ok {
		f.savepoints[strings.ToLower(name)] = f.touched()
		return nil
	}
	if name, ok := strings.CutPrefix(text, "ROLLBACK"); ok {
		if f.touched() > f.savepoints[strings.ToLower(strings.TrimPrefix(name, " TO "))] {
			return f.errRolledBack("rolled that back")
		}
		return nil
	}
	gone := slices.Clone(f.memory.Gone)
	if err := f.carryOut(ctx, q); err != nil {
		return err
	}
	for _, id := range f.memory.Gone {
		if !slices.Contains(gone, id) {
			diag.Log(f.log, diag.ChangeSkipped.Warnf("%s was dropped or renamed, and the target keeps its rows; capture goes on when a table takes its name", id))
		}
	}
	return nil
}

func (f *follower) carryOut(ctx context.Context, q binlog.Query) error {
	s := f.server.parse(q)
	for i, id := range s.Tables {
		var err error
		switch t := f.tables[id]; {
		case s.Kind == ddl.Write && t != nil && f.feed.Wants(t.Captured):
			err = diag.CellsNotLogged.Errorf("%s was changed at %s by a session whose binlog_format was not ROW, so the log has the statement and not its rows", id, f.stream.Tx.Start).
				Fix("have all sessions use binlog_format = ROW, and resume the job with --resnapshot %s", t.Version.Table.ID)
		case s.Kind == ddl.Truncate && t != nil && f.feed.Wants(t.Captured):
			err = f.feed.Truncate(t.Captured)
		case s.Kind == ddl.Create:
			err = f.create(ctx, id, s)
		case s.Kind == ddl.Alter:
			err = f.alter(ctx, id, s, q)
		case s.Kind == ddl.Rename && i%2 == 0:
			err = f.rename(ctx, id, s.Tables[i+1])
		case s.Kind == ddl.Drop:
			f.vacate(id)
		case s.Kind == ddl.DropDatabase:
			for _, t := range f.byName[id.Database] {
				f.vacate(t.id)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// touched grows with each captured change of the open transaction.
func (f *follower) touched() int {
	if f.xa.open != nil {
		return len(f.xa.open.events)
	}
	return f.rows
}

// defined returns the captured table that a statement about this name defines, or nil.
func (f *follower) defined(id table.ID) *followed {
	if slices.ContainsFunc(f.memory.Early, func(e early) bool { return e.ID == id && f.stream.Tx.Start.Place() < e.Place }) {
		return nil
	}
	return f.tables[id]
}

// enter gives a table the version of its first rows after a start in the past.
func (f *follower) enter(t *followed) error {
	at := slices.IndexFunc(f.memory.Early, func(e early) bool { return e.ID == t.id && e.Table != nil })
	if at < 0 {
		return nil
	}
	first, names := f.memory.Early[at].Table, map[string]string{}
	for _, c := range first.Columns {
		names[c.Was] = c.Name
	}
	to, _, err := f.d.versionOf(t.Version, first)
	if err != nil {
		return f.errDefinition(t, err)
	}
	f.memory.Early, f.packed = slices.Delete(f.memory.Early, at, at+1), ""
	return f.feed.Rewind(t.Captured, to, names)
}

// definition returns what a table is at this point, or nil if that is unknown.
func (f *follower) definition(id table.ID) *ddl.Table {
	if t := f.defined(id); t != nil {
		return definitionOf(t.Version)
	}
	if at := slices.IndexFunc(f.memory.Shadows, func(s shadow) bool { return s.ID == id }); at >= 0 {
		return f.memory.Shadows[at].Table
	}
	return nil
}

// remember notes the definition of a table that is not captured, or forgets it.
func (f *follower) remember(id table.ID, definition *ddl.Table) {
	if f.byName[id.Database] == nil && f.definition(id) == nil {
		return
	}
	shadows := slices.DeleteFunc(f.memory.Shadows, func(s shadow) bool { return s.ID == id })
	if definition != nil {
		shadows = append(shadows, shadow{id, definition})
	}
	f.memory.Shadows, f.packed = shadows[max(len(shadows)-maxShadows, 0):], ""
}

// vacate notes that there is no table of a name any more.
func (f *follower) vacate(id table.ID) {
	if f.tables[id] == nil {
		f.remember(id, nil)
	} else if f.defined(id) != nil && !slices.Contains(f.memory.Gone, id) {
		f.memory.Gone, f.packed = append(f.memory.Gone, id), ""
	}
}

// occupy notes that a table has taken a name, with a definition if that is known.
func (f *follower) occupy(ctx context.Context, id table.ID, definition *ddl.Table) (err error) {
	t := f.defined(id)
	if f.tables[id] == nil {
		if f.remember(id, definition); f.d.Matches(id) {
			diag.Log(f.log, diag.ChangeSkipped.Warnf("the new table %s matches the job, and is not captured by this run", id).Fix("stop the job and resume it, which takes a snapshot of that table"))
		}
	}
	if t == nil {
		return nil
	}
	f.memory.Gone, f.packed = slices.DeleteFunc(f.memory.Gone, func(gone table.ID) bool { return gone == id }), ""
	return f.redefine(t, func() (*ddl.Table, error) {
		if definition != nil {
			return definition, nil
		}
		// If the catalog has moved on since, the layout of the next rows shows it.
		var now *cdc.Version
		err := f.d.inSession(ctx, func(session jdbc.Session) (err error) {
			now, err = f.d.Describe(ctx, session.Conn(), t.Version.Table.ID, func(*diag.Error) {})
			return err
		})
		definition = definitionOf(cmp.Or(now, t.Version))
		for i := range definition.Columns {
			definition.Columns[i].Computed = true // which counts only for those that are new
		}
		return definition, err
	})
}

// redefine passes on a new definition of a captured table, if the feed wants it.
func (f *follower) redefine(t *followed, define func() (*ddl.Table, error)) error {
	if !f.feed.Wants(t.Captured) {
		return nil
	}
	definition, err := define()
	if err != nil {
		return f.errDefinition(t, err)
	}
	to, steps, err := f.d.versionOf(t.Version, definition)
	if err != nil {
		return f.errDefinition(t, err)
	}
	for _, step := range steps {
		if step.Action == table.AddColumn && definition.Columns[definition.Index(step.To)].Computed {
			diag.Log(f.log, diag.ChangeSkipped.Warnf("the server filled the new column %s of %s with values that the binlog does not hold", step.To, t.id).
				Fix("if the table had rows, resume the job with --resnapshot %s", t.Version.Table.ID))
		}
	}
	return f.feed.Alter(t.Captured, to, steps)
}

func (f *follower) errDefinition(t *followed, err error) error {
	if diag.IsTransient(err) {
		return err
	}
	return diag.CapturedTableChanged.Errorf("cannot follow the statement at %s that defines %s: %w", f.stream.Tx.Start, t.id, err).Fix("resume the job with --resnapshot %s", t.Version.Table.ID)
}

func (f *follower) create(ctx context.Context, id table.ID, s ddl.Statement) error {
	gone := slices.Contains(f.memory.Gone, id)
	if s.Optional && !gone && f.definition(id) != nil {
		return nil
	}
	definition := f.definition(s.Like)
	if s.Like.Name == "" {
		var err error
		if definition, err = s.Define(&f.server.Server, f.server.collationIn(id.Database)); err != nil {
			definition = nil
		}
	}
	if t := f.defined(id); t != nil && (gone || s.Replaces) && f.feed.Wants(t.Captured) {
		if err := f.feed.Truncate(t.Captured); err != nil {
			return err
		}
	}
	return f.occupy(ctx, id, definition)
}

func (f *follower) alter(ctx context.Context, id table.ID, s ddl.Statement, q binlog.Query) error {
	if t := f.defined(id); t != nil {
		if s.MovesRows {
			diag.Log(f.log, diag.ChangeSkipped.Warnf("a partition or the tablespace of %s was dropped, emptied or exchanged at %s, and the binlog does not hold those rows", id, f.stream.Tx.Start).
				Fix("if the target is to follow, resume the job with --resnapshot %s", t.Version.Table.ID))
		}
		err := f.redefine(t, func() (*ddl.Table, error) {
			after, err := s.Apply(&f.server.Server, definitionOf(t.Version))
			for i := 0; err == nil && i < len(after.Columns); i++ {
				err = f.d.settleClock(ctx, &after.Columns[i], q)
			}
			return after, err
		})
		if err != nil {
			return err
		}
	} else if before := f.definition(id); before != nil {
		after, err := s.Apply(&f.server.Server, before)
		if err != nil {
			after = nil
		}
		f.remember(id, after)
	}
	if s.NewName.Name == "" || s.NewName == id {
		return nil
	}
	return f.rename(ctx, id, s.NewName)
}

// rename takes a table that moves into a captured one's place for a copy of it, as in
// an online migration.
func (f *follower) rename(ctx context.Context, from, to table.ID) error {
	definition := f.definition(from)
	f.vacate(from)
	if t := f.defined(to); t != nil {
		diag.Log(f.log, diag.ChangeSkipped.Warnf("%s has taken the place of %s, and is taken to hold the same rows", from, to).
			Fix("if it does not, resume the job with --resnapshot %s", t.Version.Table.ID))
	}
	return f.occupy(ctx, to, definition)
}
