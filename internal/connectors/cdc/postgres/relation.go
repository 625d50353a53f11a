package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/culvert-sync/culvert/internal/connectors/cdc"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	jdbc "github.com/culvert-sync/culvert/internal/connectors/jdbc/postgres"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// relation is a captured table in one connection.
type relation struct {
	table  *cdc.Captured
	layout layout
	// announced is what the server last said of it, until a row is wanted. Rows that are
	// skipped may be of an older version than the table's.
	announced *pglogrepl.RelationMessage
	parsers   []scalar.Parser
	identity  []bool
}

func (d *decoder) announce(m *pglogrepl.RelationMessage) error {
	if r := d.relations[m.RelationID]; r != nil {
		r.announced = m
		return nil
	}
	// A table of the same name that was dropped before the job's was created has a lower id.
	id := table.ID{Database: d.name, Schema: m.Namespace, Name: m.RelationName}
	for oid, r := range d.relations {
		if r.table.Version.Table.ID == id && precedes(oid, m.RelationID) {
			return diag.CapturedTableChanged.Errorf("%s was replaced by another table of that name", id).Fix("resume the job with --resnapshot %s", id)
		}
	}
	return nil
}

// reconcile makes the table's version that of the rows which now come.
func (d *decoder) reconcile(ctx context.Context, r *relation) error {
	m, was := r.announced, r.table.Version
	same := len(m.Columns) == len(r.layout.Columns) && sameIdentity(r)
	for i, c := range m.Columns {
		same = same && c.Name == was.Table.Columns[i].Name && c.DataType == r.layout.Columns[i].Type && c.TypeModifier == r.layout.Columns[i].Modifier
	}
	if !same {
		var next *reshaping
		err := d.catalog.Do(ctx, d.name, func(conn dialect.Conn) (err error) {
			next, err = d.reshape(ctx, conn, r)
			return err
		})
		if err == nil {
			err = d.feed.Reshape(r.table, next.version, next.steps)
		}
		if err != nil {
			return err
		}
		r.layout = next.layout
	}
	now := r.table.Version
	r.announced, r.parsers, r.identity = nil, nil, nil
	for _, c := range now.Table.Columns {
		r.parsers = append(r.parsers, jdbc.TextDecoder(c))
		r.identity = append(r.identity, now.Identity == nil || slices.Contains(now.Identity, c.Name))
	}
	return nil
}

const fullIdentity = 'f'

// sameIdentity is in doubt for a partitioned table, whose message does not speak for its partitions.
func sameIdentity(r *relation) bool {
	identity := r.table.Version.Identity
	if r.announced.ReplicaIdentity == fullIdentity {
		return identity == nil && !r.layout.Partitioned
	}
	return identity != nil && slices.Equal(identity, identityOf(r.announced))
}

func identityOf(m *pglogrepl.RelationMessage) []string {
	names := []string{}
	for _, c := range m.Columns {
		if c.Flags&1 != 0 {
			names = append(names, c.Name)
		}
	}
	return names
}

// reshaping is a table's next version, and the way there.
type reshaping struct {
	version *cdc.Version
	layout  layout
	steps   []table.Step
}

// reshape works out what was done to a table. The log has only the names and types that
// it had then, and the catalog may be further on, but column numbers never change.
func (d *decoder) reshape(ctx context.Context, conn dialect.Conn, r *relation) (*reshaping, error) {
	catalog, err := columnsOf(ctx, conn, r.layout.OID)
	if err != nil {
		return nil, err
	}
	m, was := r.announced, r.table.Version
	names := make([]string, len(m.Columns))
	for i, c := range m.Columns {
		names[i] = c.Name
	}
	numbers := numberColumns(was.Table.Names(), r.layout.Columns, names, catalog, d.xid)

	t := *was.Table
	t.Columns = nil
	next := &reshaping{version: &cdc.Version{Table: &t}, layout: layout{OID: r.layout.OID, Partitioned: r.layout.Partitioned}}
	renamed := map[string]string{}
	for i, old := range r.layout.Columns {
		if !slices.Contains(numbers, old.Number) {
			next.steps = append(next.steps, table.Step{Action: table.DropColumn, From: was.Table.Columns[i].Name})
		}
	}
	for i, c := range m.Columns {
		now := attribute{numbers[i], c.DataType, c.TypeModifier}
		column, err := conn.(jdbc.Conn).Column(ctx, c.Name, c.DataType, int(c.TypeModifier))
		if err != nil {
			return nil, err
		}
		if at := slices.IndexFunc(r.layout.Columns, func(a attribute) bool { return a.Number == now.Number }); at >= 0 {
			renamed[was.Table.Columns[at].Name] = c.Name
			column = next.carry(was.Table.Columns[at], column, r.layout.Columns[at] != now)
		} else {
			next.steps = append(next.steps, table.Step{Action: table.AddColumn, To: c.Name})
			if d.backfill(t.ID, c.Name, find(catalog, now.Number)) != nil {
				if column.Default, err = defaultOf(ctx, conn, r.layout.OID, now.Number, column); err != nil {
					return nil, err
				}
			}
		}
		t.Columns, next.layout.Columns = append(t.Columns, column), append(next.layout.Columns, now)
	}
	renameKeys(&t, renamed)
	switch full, err := logsWholeRows(ctx, conn, r.layout, m.ReplicaIdentity == fullIdentity); {
	case err != nil:
		return nil, err
	case m.ReplicaIdentity != fullIdentity:
		next.version.Identity = identityOf(m)
	case !full:
		next.version.Identity = append([]string{}, t.PrimaryKey.Names()...)
	}
	for i, name := range names {
		if c := find(catalog, numbers[i]); c != nil && c.large && next.version.Identity != nil && !slices.Contains(next.version.Identity, name) {
			next.version.Omitted = append(next.version.Omitted, name)
		}
	}
	next.version.Detail = next.layout.String()
	return next, nil
}

// carry returns what becomes of a column that goes on, and notes the steps.
func (r *reshaping) carry(was, now table.Column, retyped bool) table.Column {
	if was.Name != now.Name {
		r.steps = append(r.steps, table.Step{Action: table.RenameColumn, From: was.Name, To: now.Name})
	}
	if !retyped {
		was.Name = now.Name
		return was
	}
	r.steps = append(r.steps, table.Step{Action: table.RetypeColumn, From: was.Name, To: now.Name})
	now.NotNull, now.Comment = was.NotNull, was.Comment
	return now
}

// backfill returns what the older rows of a table hold in a new column. The log has nothing of that.
func (d *decoder) backfill(id table.ID, name string, c *catalogColumn) *string {
	if c == nil {
		return nil
	}
	if c.missing == nil && c.hasDefault {
		diag.Log(d.Log, diag.ChangeSkipped.Warnf("%s: the log does not say what older rows hold in the new column %q, so they get null", id, name).
			Fix("if its default filled them, resume the job with --resnapshot %s", id))
	}
	return c.missing
}

func find(catalog []catalogColumn, number int) *catalogColumn {
	if at := slices.IndexFunc(catalog, func(c catalogColumn) bool { return c.Number == number }); at >= 0 {
		return &catalog[at]
	}
	return nil
}

// numberColumns gives the column numbers of the names that a table had in the transaction
// xid. Columns keep their order and are added at the end, so the question is only which
// of those that are dropped by now were still there.
func numberColumns(oldNames []string, old []attribute, names []string, catalog []catalogColumn, xid uint32) (numbers []int) {
	alive := func(a attribute) bool {
		c := find(catalog, a.Number)
		return c != nil && !c.dropped
	}
	highest := 0
	for i, a := range old {
		highest = a.Number
		rest, staying := names[len(numbers):], 0
		for _, later := range old[i+1:] {
			if alive(later) {
				staying++
			}
		}
		var present bool
		switch c := find(catalog, a.Number); {
		case len(rest) == 0:
		case alive(a):
			present = true
		case len(rest) <= staying:
		case rest[0] == oldNames[i]:
			// Unless it was dropped earlier, and its name given to a new column.
			present = c == nil || staying > 0 || precedes(xid, c.changedBy) ||
				!slices.ContainsFunc(catalog, func(o catalogColumn) bool { return o.name == rest[0] && o.Number > old[len(old)-1].Number })
		default:
			// It was renamed first if it was dropped later, and the name is no other column's.
			present = c != nil && precedes(xid, c.changedBy) && !slices.Contains(oldNames, rest[0]) &&
				!slices.ContainsFunc(catalog, func(o catalogColumn) bool { return o.name == rest[0] })
		}
		if present {
			numbers = append(numbers, a.Number)
		}
	}
	for _, name := range names[len(numbers):] {
		later := func(c catalogColumn) bool { return c.Number > highest && !c.generated }
		at := slices.IndexFunc(catalog, func(c catalogColumn) bool { return later(c) && c.name == name })
		first := slices.IndexFunc(catalog, func(c catalogColumn) bool { return later(c) && (!c.dropped || !precedes(c.changedBy, xid)) })
		// An earlier column that is still there cannot be passed over.
		if at < 0 || first >= 0 && first < at && !catalog[first].dropped {
			at = first
		}
		if highest++; at >= 0 {
			highest = catalog[at].Number
		}
		numbers = append(numbers, highest)
	}
	return numbers
}

// renameKeys gives the keys of a table the new names of their columns, and drops those that lost one.
func renameKeys(t *table.Table, renamed map[string]string) {
	follow := func(k table.Key) (table.Key, bool) {
		k.Columns = slices.Clone(k.Columns)
		for i, c := range k.Columns {
			if k.Columns[i].Name = renamed[c.Name]; k.Columns[i].Name == "" {
				return k, false
			}
		}
		return k, true
	}
	primary, constraints := t.PrimaryKey, t.Constraints
	t.PrimaryKey, t.Constraints = nil, nil
	if primary != nil {
		if key, whole := follow(*primary); whole {
			t.PrimaryKey = &key
		}
	}
	for _, k := range constraints {
		if key, whole := follow(k); whole {
			t.Constraints = append(t.Constraints, key)
		}
	}
}
