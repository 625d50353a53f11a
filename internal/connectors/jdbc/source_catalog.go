package jdbc

import (
	"context"
	"slices"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// match returns the tables that a pattern names, without those that sinks keep for themselves.
func (p *sourcePlanner) match(ctx context.Context, path string) ([]table.ID, error) {
	patterns, err := sourcePatterns(path)
	if err != nil {
		return nil, err
	}
	var failure error // of a reading that may not be the one meant
	for _, pattern := range patterns {
		beside, err := p.source.server.ParsePath(pattern.place + "any")
		if err != nil {
			continue
		}
		names, err := p.tables(ctx, p.source.server.Resolve(beside))
		switch {
		case diag.IsTransient(err):
			return nil, err
		case failure == nil && pattern.place != "":
			failure = err
		}
		names = slices.DeleteFunc(names, func(id table.ID) bool { return !pattern.names.MatchString(id.Name) || dialect.IsOwn(id) })
		if len(names) > 0 {
			return names, nil
		}
	}
	if failure != nil {
		return nil, failure
	}
	return nil, diag.NoSuchTable.Errorf("no table matches %q", path).Fix(`the pattern must match whole names, in their case; all tables of shop are "shop..*"`)
}

func (p *sourcePlanner) tables(ctx context.Context, beside table.ID) (names []table.ID, err error) {
	err = p.session.Do(ctx, p.source.server.Scope(beside), func(conn dialect.Conn) (err error) {
		names, err = conn.Tables(ctx, beside)
		return err
	})
	return names, err
}

// fetchAhead describes many tables at once. It leaves what is wrong with one of them for
// describe to find, which knows its place in the job.
func (p *sourcePlanner) fetchAhead(ctx context.Context, names []table.ID) error {
	byScope := map[string][]table.ID{}
	for _, name := range names {
		scope := p.source.server.Scope(name)
		byScope[scope] = append(byScope[scope], name)
	}
	for scope, names := range byScope {
		if len(names) == 1 {
			continue
		}
		err := p.session.Do(ctx, scope, func(conn dialect.Conn) error {
			all, err := dialect.DescribeAll(ctx, conn, names)
			for i, d := range all {
				p.ahead[names[i]] = d
			}
			return err
		})
		if err != nil && (diag.From(err, nil).Code == diag.ConnectFailed || ctx.Err() != nil) {
			return err
		}
	}
	return nil
}

func (p *sourcePlanner) describe(ctx context.Context, name table.ID) (d *dialect.Description, err error) {
	if d = p.ahead[name]; d != nil {
		delete(p.ahead, name)
		return d, nil
	}
	err = p.session.Do(ctx, p.source.server.Scope(name), func(conn dialect.Conn) (err error) {
		d, err = conn.Describe(ctx, name)
		return err
	})
	if err != nil || d != nil {
		return d, err
	}
	others, _ := p.tables(ctx, name) // only for the hint
	names := make([]string, len(others))
	for i, other := range others {
		names[i] = other.Name
	}
	return nil, diag.NoSuchTable.Errorf("there is no table %q at %s", name.String(), p.source.server).Suggest(name.Name, names)
}
