package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	lib "modernc.org/sqlite/lib"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/table"
)

func (c *conn) Tables(ctx context.Context, _ table.ID) (names []table.ID, err error) {
	rows, err := c.texts(ctx, `SELECT name FROM pragma_table_list
		WHERE schema = 'main' AND type <> 'shadow' AND lower(substr(name, 1, 7)) <> 'sqlite_' ORDER BY name`)
	for _, row := range rows {
		names = append(names, table.ID{Database: main, Name: row[0]})
	}
	return names, c.explain(err)
}

// entry is a table or view as the schema has it, without the types that values decide.
type entry struct {
	dialect.Description
	view bool
	// rowid is a name that reaches the rowid, if any does. With alias set, the key is the rowid.
	rowid string
	alias bool
}

// lookUp returns nil if there is no such table or view.
func (c *conn) lookUp(ctx context.Context, name table.ID) (*entry, error) {
	// The pragma alone would not notice that another session has changed the schema.
	found, err := c.texts(ctx, `SELECT name, type, wr, strict FROM pragma_table_list(?)
		WHERE schema = 'main' AND name <> 'sqlite_schema' AND EXISTS (SELECT 1 FROM main.sqlite_schema)`, name.Name)
	if err != nil || found == nil {
		return nil, err
	}
	name = table.ID{Database: main, Name: found[0][0]}
	hasRowid, strict := found[0][1] == "table" && found[0][2] == "0", found[0][3] == "1"
	t := &table.Table{ID: name, Catalog: catalog}
	e := &entry{Description: dialect.Description{Table: t, Rows: -1, Atomic: true}, view: found[0][1] == "view"}

	columns, err := c.texts(ctx, `SELECT name, type, "notnull", hidden, dflt_value IS NOT NULL FROM pragma_table_xinfo(?, 'main') WHERE hidden <> 1`, name.Name)
	if err != nil {
		return nil, err
	}
	for _, row := range columns {
		column := table.Column{Name: row[0], Native: row[1], NotNull: row[2] == "1"}
		if column.Native == "" || strict && strings.EqualFold(column.Native, "ANY") {
			column.Native = untypedNote
		}
		if t.Columns = append(t.Columns, column); row[3] != "0" {
			e.Generated = append(e.Generated, column.Name)
		} else if row[4] == "1" {
			e.Filled = append(e.Filled, column.Name)
		}
	}
	for _, candidate := range []string{"oid", "_rowid_", "rowid"} {
		if hasRowid && !slices.ContainsFunc(t.Columns, func(c table.Column) bool { return strings.EqualFold(c.Name, candidate) }) {
			e.rowid = candidate
		}
	}
	return e, c.readKeys(ctx, e, hasRowid)
}

func (c *conn) readKeys(ctx context.Context, e *entry, hasRowid bool) error {
	parts, err := c.texts(ctx, `SELECT l.name, l."unique", l.origin, x.name, x."desc" FROM pragma_index_list(?, 'main') l, pragma_index_xinfo(l.name, 'main') x
		WHERE x.key AND NOT l.partial AND NOT EXISTS (SELECT 1 FROM pragma_index_info(l.name, 'main') WHERE cid < 0) ORDER BY l.name, x.seqno`, e.ID.Name)
	if err != nil {
		return err
	}
	var key *table.Key
	for i, part := range parts {
		if i == 0 || part[0] != parts[i-1][0] {
			key = &table.Key{Kind: table.IndexKey, Enforced: part[1] == "1"}
			if key.Enforced {
				key.Kind = table.UniqueKey
			}
			switch part[2] {
			case "pk":
				key.Kind, e.PrimaryKey = "", key
			case "c":
				key.Name = part[0]
			}
		}
		key.Columns = append(key.Columns, table.KeyColumn{Name: part[3], Descending: part[4] == "1"})
		if key != e.PrimaryKey && (i == len(parts)-1 || part[0] != parts[i+1][0]) {
			e.Constraints = append(e.Constraints, *key)
		}
	}
	if e.PrimaryKey != nil || !hasRowid {
		return nil
	}
	// A key without an index is the rowid.
	alias, err := c.texts(ctx, "SELECT name FROM pragma_table_info(?, 'main') WHERE pk", e.ID.Name)
	if len(alias) == 1 {
		name := alias[0][0]
		e.PrimaryKey = &table.Key{Columns: []table.KeyColumn{{Name: name}}, Enforced: true}
		e.alias, e.Filled, e.Columns[e.Index(name)].NotNull = true, append(e.Filled, name), true
	}
	return err
}

func (c *conn) Describe(ctx context.Context, name table.ID) (*dialect.Description, error) {
	e, err := c.lookUp(ctx, name)
	if err != nil || e == nil {
		return nil, c.explain(err)
	}
	all := "SELECT * FROM " + c.Table(e.ID)
	if e.view {
		e.Columns, err = c.DescribeQuery(ctx, all)
		return &e.Description, err
	}
	if err := c.settle(ctx, all, e.Columns); err != nil || c.writing {
		return &e.Description, c.explain(err)
	}
	// SQLite does not hold values to a declared length, so it is passed on only
	// for the keys, which other databases index better with one.
	for _, key := range append([]table.Key{*cmp.Or(e.PrimaryKey, &table.Key{})}, e.Constraints...) {
		for _, name := range key.Names() {
			column := &e.Columns[e.Index(name)]
			if d := declare(column.Native); d.affinity == textAffinity && column.Type.Kind == table.String {
				length, _ := d.size()
				column.Length = int64(length)
			}
		}
	}
	e.Rows, err = c.estimate(ctx, e)
	return &e.Description, c.explain(err)
}

// estimate counts a small table, and takes a large one's rowids to be as dense as its first.
func (c *conn) estimate(ctx context.Context, e *entry) (int64, error) {
	n, err := c.integer(ctx, fmt.Sprintf("SELECT count(*) FROM (SELECT 1 FROM %s LIMIT %d)", c.Table(e.ID), surveyRows))
	if err != nil || n < surveyRows {
		return n, err
	}
	if e.rowid == "" {
		return -1, nil
	}
	first, last, err := c.rowids(ctx, e)
	if err != nil {
		return 0, err
	}
	nth, err := c.integer(ctx, fmt.Sprintf("SELECT %s FROM %s ORDER BY 1 LIMIT 1 OFFSET %d", e.rowid, c.Table(e.ID), surveyRows-1))
	// No row takes less than a few bytes, however far apart the last rowids are.
	pages, pagesErr := c.integer(ctx, "SELECT page_count * page_size / 8 FROM pragma_page_count, pragma_page_size")
	guess := surveyRows * float64(uint64(last-first)) / math.Max(1, float64(uint64(nth-first)))
	return int64(math.Min(guess, float64(pages))), cmp.Or(err, pagesErr)
}

func (c *conn) rowids(ctx context.Context, e *entry) (first, last int64, err error) {
	err = c.query(ctx, fmt.Sprintf("SELECT (SELECT min(%s) FROM %s), (SELECT max(%[1]s) FROM %[2]s)", e.rowid, c.Table(e.ID)), nil, func(s *statement) error {
		first, last = s.value(0).integer, s.value(1).integer
		return nil
	})
	return first, last, err
}

func (c *conn) DescribeQuery(ctx context.Context, sql string) (columns []table.Column, err error) {
	err = c.each(ctx, sql, func(s *statement) error {
		if columns != nil || s.columns() == 0 {
			return &failure{lib.SQLITE_ERROR, "the query is not one SELECT"}
		}
		// That is all there is to check, since no function of a SELECT can write.
		if lib.Xsqlite3_stmt_readonly(s.tls, s.stmt) == 0 {
			return dialect.WouldWrite(errors.New("it is not a SELECT"))
		}
		for i := range s.columns() {
			name, declared, stored := s.column(i)
			if stored && declared == "" {
				declared = untypedNote
			}
			columns = append(columns, table.Column{Name: name, Native: declared})
		}
		return nil
	})
	if err == nil {
		err = c.settle(ctx, sql, columns)
	}
	return columns, c.explain(err)
}

// Slices cuts the range of rowids evenly.
func (c *conn) Slices(ctx context.Context, name table.ID, n int) (conditions []string, layout string, err error) {
	e, err := c.lookUp(ctx, name)
	if err != nil || e == nil || e.rowid == "" {
		return nil, "", c.explain(err)
	}
	// VACUUM may renumber the rows, and counts as a change of the schema. So does
	// what our own sink creates, though; then only the table's place tells.
	if layout = "key"; !e.alias {
		rows, err := c.texts(ctx, "SELECT rootpage, schema_version FROM main.sqlite_schema, pragma_schema_version WHERE name = ? AND type = 'table'", e.ID.Name)
		if err != nil || rows == nil {
			return nil, "", c.explain(err)
		}
		if layout = "page " + rows[0][0]; !c.bothWays() {
			layout += ", schema " + rows[0][1]
		}
	}
	first, last, err := c.rowids(ctx, e)
	if err != nil {
		return nil, "", c.explain(err)
	}
	span := uint64(last - first)
	parts := min(uint64(max(n, 1))-1, span) + 1
	lower, step := "1", max(1, span/parts)
	for part := uint64(1); part < parts; part++ {
		bound := first + int64(part*step)
		conditions = append(conditions, fmt.Sprintf("%s AND %s < %d", lower, e.rowid, bound))
		lower = fmt.Sprintf("%s >= %d", e.rowid, bound)
	}
	return append(conditions, lower), layout, nil
}
