package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/table"
)

// references are the tables of a database that are at either end of its foreign keys.
type references struct {
	database string
	tables   map[string]bool // in lower case
	until    time.Time
}

func (c *conn) Linked(ctx context.Context, name table.ID) (bool, error) {
	if err := c.findReferences(ctx, name.Database); err != nil || c.references.tables[strings.ToLower(name.Name)] {
		return err == nil, err
	}
	found, err := c.one(ctx, "SELECT 1 FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = "+c.escapes.quote(name.Database)+
		" AND EVENT_OBJECT_TABLE = "+c.escapes.quote(name.Name))
	return found != nil, err
}

// findReferences has MariaDB open every table of the database. To do so for each of a
// thousand would take long, so the answer is kept for some multiple of the time that it took.
func (c *conn) findReferences(ctx context.Context, database string) error {
	const kept, longest = 20, 10 * time.Second
	began := time.Now()
	if c.references.database == database && began.Before(c.references.until) {
		return nil
	}
	tables := map[string]bool{}
	err := c.records(ctx, "SELECT TABLE_NAME AS child, REFERENCED_TABLE_NAME AS parent FROM information_schema.REFERENTIAL_CONSTRAINTS WHERE CONSTRAINT_SCHEMA = "+
		c.escapes.quote(database), func(r record) { tables[strings.ToLower(r["child"])], tables[strings.ToLower(r["parent"])] = true, true })
	if err == nil {
		c.references = references{database, tables, time.Now().Add(min(kept*time.Since(began), longest))}
	}
	return err
}

// Alter is one statement, in which names may pass from one column to another.
func (c *conn) Alter(ctx context.Context, a dialect.Alteration) error {
	types, err := c.layout(ctx, a.Shape)
	if err != nil {
		return err
	}
	var clauses []string
	for _, name := range a.Drop {
		clauses = append(clauses, "DROP COLUMN "+quoteName(name))
	}
	for _, change := range a.Columns {
		to, t := a.Shape.Columns[change.To], types[change.To]
		if change.From == "" {
			clauses = append(clauses, "ADD COLUMN "+c.spellColumn(to, c.withCollation(t))+c.spellDefault(to, t, change)+placeAfter(a, change.To))
			continue
		}
		old := a.Old(change)
		if to.NotNull = to.NotNull && old.NotNull; !change.Retype && to.NotNull == old.NotNull {
			clauses = append(clauses, "RENAME COLUMN "+quoteName(old.Name)+" TO "+quoteName(to.Name))
			continue
		}
		if to.Comment = old.Comment; !change.Retype {
			t = parseType(old.Native)
		}
		clauses = append(clauses, "CHANGE COLUMN "+quoteName(old.Name)+" "+c.spellColumn(to, c.withCollation(t)))
	}
	clauses = append(clauses, reindex(a, types)...)
	return c.exec(ctx, "ALTER TABLE "+quoteTable(a.Existing.ID)+" "+strings.Join(clauses, ", "))
}

// reindex makes anew, on a prefix, each plain index of a column that becomes a text or blob.
func reindex(a dialect.Alteration, types []columnType) (clauses []string) {
	for _, key := range a.Existing.Constraints {
		key.Columns = slices.Clone(key.Columns)
		needed := false
		for part, column := range key.Columns {
			if i := slices.IndexFunc(a.Columns, func(c dialect.ColumnChange) bool { return c.From == column.Name }); i >= 0 {
				change := a.Columns[i]
				key.Columns[part].Name, needed = a.Shape.Columns[change.To].Name, needed || change.Retype && types[change.To].large()
			}
		}
		if needed && key.Kind == table.IndexKey && !slices.Contains(placesOf(a.Shape, key), -1) {
			clauses = append(clauses, "DROP INDEX "+quoteName(key.Name), "ADD "+spellKey(a.Shape, types, key))
		}
	}
	return clauses
}

// withCollation gives a string what it would have in a table that Culvert creates.
func (c *conn) withCollation(t columnType) columnType {
	switch {
	case t.is("json"):
		t.charset = ""
	case t.charset == "" && (t.is("char", "varchar") || t.text()):
		t.charset, t.collation = "utf8mb4", c.binaryCollation()
	}
	return t
}

func (c *conn) spellDefault(to table.Column, t columnType, change dialect.ColumnChange) string {
	if change.Default == nil {
		return ""
	}
	to.Native = t.String()
	value := string(c.literal(to, change.Default)(nil, 0))
	if raw, ok := change.Default.(*array.Binary); ok && t.blob() {
		value = fmt.Sprintf("x'%x'", raw.Value(0)) // MariaDB keeps an expression as text
	}
	if t.large() { // which takes only an expression
		value = "(" + value + ")"
	}
	return " DEFAULT " + value
}

// placeAfter keeps the source's order, if the column before is sure to be there.
func placeAfter(a dialect.Alteration, i int) string {
	if i == 0 {
		return " FIRST"
	}
	before := a.Shape.Columns[i-1].Name
	known := a.Existing.Index(before) >= 0
	for _, change := range a.Columns {
		known = known || change.To == i-1
	}
	if !known {
		return ""
	}
	return " AFTER " + quoteName(before)
}
