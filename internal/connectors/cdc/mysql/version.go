package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/connectors/cdc"
	"github.com/culvert-sync/culvert/internal/connectors/cdc/mysql/binlog"
	"github.com/culvert-sync/culvert/internal/connectors/cdc/mysql/ddl"
	jdbc "github.com/culvert-sync/culvert/internal/connectors/jdbc/mysql"
	"github.com/culvert-sync/culvert/internal/table"
)

// definitionOf returns a version as statements see it.
func definitionOf(v *cdc.Version) *ddl.Table {
	t := &ddl.Table{Key: v.Table.PrimaryKey.Names(), Collation: v.Detail}
	for _, c := range v.Table.Columns {
		t.Columns = append(t.Columns, ddl.Column{Name: c.Name, Was: c.Name, Type: c.Native, NotNull: c.NotNull, Comment: c.Comment})
	}
	return t
}

// versionOf returns the version that a definition makes of an older one, and the steps to it.
func (d *database) versionOf(old *cdc.Version, definition *ddl.Table) (*cdc.Version, []table.Step, error) {
	t := &table.Table{ID: old.Table.ID, Catalog: old.Table.Catalog, Comment: old.Table.Comment}
	newNames := map[string]string{}
	var steps, additions []table.Step
	for _, defined := range definition.Columns {
		c, known := d.mapper.Column(defined.Name, jdbc.ParseType(defined.Type), defined.NotNull)
		if !known {
			return nil, nil, fmt.Errorf("the type of column %s, %s, is not supported yet", c.Name, c.Native)
		}
		c.Comment = defined.Comment
		at := slices.IndexFunc(old.Table.Columns, func(o table.Column) bool { return strings.EqualFold(o.Name, defined.Was) && newNames[o.Name] == "" })
		if at < 0 {
			c.Default = defaultOf(c, defined.Default)
			t.Columns, additions = append(t.Columns, c), append(additions, table.Step{Action: table.AddColumn, To: c.Name})
			continue
		}
		was := old.Table.Columns[at]
		if newNames[was.Name] = c.Name; was.Name != c.Name {
			steps = append(steps, table.Step{Action: table.RenameColumn, From: was.Name, To: c.Name})
		}
		if sameType(was, c) {
			c.Native, c.Length = was.Native, was.Length
		}
		if !sameType(was, c) || was.NotNull && !c.NotNull {
			steps = append(steps, table.Step{Action: table.RetypeColumn, From: was.Name, To: c.Name})
		}
		t.Columns = append(t.Columns, c)
	}
	var drops []table.Step
	for _, c := range old.Table.Columns {
		if newNames[c.Name] == "" {
			drops = append(drops, table.Step{Action: table.DropColumn, From: c.Name})
		}
	}
	for _, key := range old.Table.Constraints {
		if key, whole := renameKey(key, newNames); whole {
			t.Constraints = append(t.Constraints, key)
		}
	}
	if definition.Key != nil {
		t.PrimaryKey = &table.Key{Name: "PRIMARY", Enforced: true}
		for _, name := range definition.Key {
			t.PrimaryKey.Columns = append(t.PrimaryKey.Columns, table.KeyColumn{Name: name})
		}
	}
	if old.Table.PrimaryKey != nil {
		if key, whole := renameKey(*old.Table.PrimaryKey, newNames); whole && slices.Equal(key.Names(), definition.Key) {
			t.PrimaryKey = &key
		}
	}
	return &cdc.Version{Table: t, Detail: definition.Collation, Rows: -1}, slices.Concat(drops, steps, additions), nil
}

// renameKey reports false if a column of the key has no new name.
func renameKey(key table.Key, newNames map[string]string) (table.Key, bool) {
	key.Columns = slices.Clone(key.Columns)
	for i, c := range key.Columns {
		if key.Columns[i].Name = newNames[c.Name]; newNames[c.Name] == "" {
			return key, false
		}
	}
	return key, true
}

// sameType overlooks the display width of integers, which a statement may leave out.
func sameType(a, b table.Column) bool {
	plain := func(c table.Column) string {
		t := jdbc.ParseType(c.Native)
		if t.Is("tinyint", "smallint", "mediumint", "int", "bigint", "year") {
			t.Args = nil
		}
		return t.String()
	}
	return a.Type.Equal(b.Type) && plain(a) == plain(b)
}

// defaultOf spells a default as [table.Column.Default] has it.
func defaultOf(c table.Column, value *string) *string {
	switch {
	case value == nil:
	case c.Type.Kind == table.Boolean:
		return new(fmt.Sprint(*value != "0" && *value != "\x00"))
	case c.Type.Kind == table.TimestampTZ:
		return new(strings.Replace(*value, " ", "T", 1) + "Z")
	}
	return value
}

// settleClock works out the default of a new column, if it came from a statement's clock or zone.
func (d *database) settleClock(ctx context.Context, c *ddl.Column, q binlog.Query) error {
	const utc = "+00:00"
	t, value, from, to := jdbc.ParseType(c.Type), c.Local, string(q.Zone), utc
	if c.Now && (q.Precise || t.Arg(0) == 0) {
		value, from = q.Now.Format(time.DateTime+".000000"[:min(t.Arg(0), 1)+min(t.Arg(0), 6)]), utc
		if !t.Is("timestamp") {
			to = string(q.Zone)
		}
	}
	if c.Was != "" || value == "" || from == "" || to == "" {
		return nil
	}
	// Only the server knows what its zones mean, SYSTEM above all.
	return d.inSession(ctx, func(session jdbc.Session) error {
		rows, err := session.Records(ctx, fmt.Sprintf("SELECT CONVERT_TZ(%s, %s, %s) AS value", session.Literal(value), session.Literal(from), session.Literal(to)))
		if err == nil && rows[0]["value"] != "" {
			c.Default, c.Computed = new(rows[0]["value"]), false
		}
		return err
	})
}
