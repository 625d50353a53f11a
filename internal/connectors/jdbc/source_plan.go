package jdbc

import (
	"context"
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// sourcePlanner turns a job's entries into inputs.
type sourcePlanner struct {
	*sourceConfig
	source  *source
	catalog string
	session dialect.Session
	// ahead holds descriptions that were fetched together, each until it is used.
	ahead map[table.ID]*dialect.Description
}

// Plan implements [connector.SourceConfig].
func (c *sourceConfig) Plan(ctx context.Context, env connector.SourceEnv) (connector.Source, error) {
	server, catalog := c.connection.server(c.dialects, env.Env, func(s *dialect.Settings) {
		s.Native, s.NarrowInts, s.SQLiteDates, s.PostgresText = env.Native, c.narrowInts, c.sqliteDates, c.postgresText
		s.ReadOnly = c.filter != "" || slices.ContainsFunc(c.entries(), func(e *sourceEntry) bool { return e.query != "" })
	})
	var listed []table.ID
	for _, e := range c.entries() {
		e.checkCursor(env.Named)
		if server != nil && e.path != "" && !e.regex {
			if name, err := server.ParsePath(e.path); err != nil {
				e.set.Report("table_path", diag.From(err, diag.BadOption))
			} else {
				listed = append(listed, server.Resolve(name))
			}
		}
	}
	switch {
	case server == nil:
		return nil, nil
	case env.Offline:
		return nil, connector.ErrOffline
	}
	p := &sourcePlanner{sourceConfig: c, source: newSource(server, env.Log, env.Lanes), catalog: catalog, session: dialect.Session{Server: server}, ahead: map[table.ID]*dialect.Description{}}
	p.source.pace = env.RowsPerSecond
	defer p.session.Close()
	if err := p.fetchAhead(ctx, listed); err != nil {
		return nil, diag.From(err, diag.StatementFailed).At(c.top.set.Pos("url"))
	}
	// A table that has an entry of its own is read by that, and not by a pattern.
	for _, patterns := range []bool{false, true} {
		for _, e := range c.entries() {
			if e.regex != patterns {
				continue
			}
			if err := p.entry(ctx, e); err != nil {
				problem := diag.From(err, diag.StatementFailed)
				if problem.Code == diag.ConnectFailed || ctx.Err() != nil {
					return nil, problem.At(c.top.set.Pos("url"))
				}
				e.set.Report(e.subject(), problem)
			}
		}
	}
	return p.source, nil
}

// subject names the option that says what is read.
func (e *sourceEntry) subject() string {
	if e.query != "" {
		return "query"
	}
	return "table_path"
}

func (p *sourcePlanner) entry(ctx context.Context, e *sourceEntry) error {
	server := p.source.server
	if e.path == "" {
		return p.input(ctx, e, nil)
	}
	var names []table.ID
	if e.regex {
		var err error
		if names, err = p.match(ctx, e.path); err == nil {
			err = p.fetchAhead(ctx, names)
		}
		if err != nil {
			return err
		}
	} else if name, err := server.ParsePath(e.path); err == nil { // else Plan has reported it
		names = append(names, server.Resolve(name))
	}
	for _, name := range names {
		if e.regex && p.source.byID[name.String()] != nil {
			continue
		}
		described, err := p.describe(ctx, name)
		if err != nil {
			return diag.From(err, diag.StatementFailed).At(e.set.Pos("table_path"))
		}
		if err := p.input(ctx, e, described); err != nil {
			return err
		}
	}
	return nil
}

// input plans one table or query. Described is nil for a query without a table_path.
func (p *sourcePlanner) input(ctx context.Context, e *sourceEntry, described *dialect.Description) error {
	server := p.source.server
	in := &sourceInput{query: e.query, filter: p.filter, estimate: -1}
	if e.query == "" {
		in.out, in.name, in.scope, in.estimate = described.Table, described.ID, server.Scope(described.ID), described.Rows
	} else {
		in.scope = server.Scope(server.Resolve(table.ID{}))
		var columns []table.Column
		err := p.session.Do(ctx, in.scope, func(conn dialect.Conn) (err error) {
			columns, err = conn.DescribeQuery(ctx, e.query+"\n")
			return err
		})
		if err != nil {
			return err
		}
		if in.out, err = p.queryTable(columns, described); err != nil {
			return err
		}
	}
	in.columns = in.out.Columns
	switch {
	case len(in.columns) == 0:
		return diag.StatementFailed.Errorf("%s has no columns", in.label())
	case p.source.byID[in.id()] != nil:
		return diag.BadOption.Errorf("two entries of table_list are both the table %q", in.id()).Fix("give each a table_path of its own")
	}
	p.source.add(in)
	// A bad filter should fail the job before a sink has cleared its target.
	if in.filter != "" {
		if err := in.probe(ctx, &p.session); err != nil {
			p.top.set.Report("where_condition", diag.From(err, diag.StatementFailed))
		}
	}
	if e.cursorColumn != "" {
		in.cursor = e.planCursor(server, in)
	}
	p.chooseKey(e, in)
	return nil
}

// queryTable gives a query's columns the name, the comments and the keys of a table.
// The query may repeat the table's rows, so the keys are not enforced.
func (p *sourcePlanner) queryTable(columns []table.Column, described *dialect.Description) (*table.Table, error) {
	t := &table.Table{ID: table.DefaultID, Catalog: p.catalog, Columns: columns}
	var kept []int
	for i, c := range columns {
		if t.Index(c.Name) < i {
			return nil, diag.DuplicateColumn.Errorf("the query gives two columns named %q", c.Name).Fix("name one of them with AS")
		}
		if described == nil {
			continue
		}
		if at := described.Index(c.Name); at >= 0 {
			columns[i].Comment, kept = described.Columns[at].Comment, append(kept, at)
		}
	}
	if described == nil {
		return t, nil
	}
	t = described.Select(kept)
	t.Columns = columns
	if t.PrimaryKey != nil {
		t.PrimaryKey = &table.Key{Name: t.PrimaryKey.Name, Kind: t.PrimaryKey.Kind, Columns: t.PrimaryKey.Columns}
	}
	for i := range t.Constraints {
		t.Constraints[i].Enforced = false
	}
	return t, nil
}
