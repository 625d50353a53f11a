package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

const (
	longestName = 63 // bytes
	maxColumns  = 1600
	renameFix   = "rename it: a table with the sink's `table`, a column with AS in the source's `query`"
)

// clip cuts a name to at most n bytes, between characters.
func clip(name string, n int) string { return strings.ToValidUTF8(name[:min(n, len(name))], "") }

func checkName(kind, name string) error {
	switch {
	case len(name) > longestName:
		return diag.TableMismatch.Errorf("the %s name %q has %d bytes, and PostgreSQL would cut it to %d", kind, name, len(name), longestName).Fix(renameFix)
	case strings.Contains(name, "\x00"):
		return diag.TableMismatch.Errorf("the %s name %q holds a NUL character", kind, name).Fix(renameFix)
	}
	return nil
}

func (c *conn) CheckCreate(_ context.Context, t *table.Table) error {
	if len(t.Columns) > maxColumns {
		return diag.TableMismatch.Errorf("%s has %d columns, and PostgreSQL takes %d", t.ID, len(t.Columns), maxColumns)
	}
	seen := map[string]string{}
	for _, name := range t.Names() {
		kept := clip(name, longestName)
		if other, taken := seen[kept]; taken {
			return diag.TableMismatch.Errorf("the columns %q and %q of %s would have the same name in PostgreSQL, which keeps %d bytes", other, name, t.ID, longestName).Fix(renameFix)
		}
		seen[kept] = name
	}
	err := cmp.Or(checkName("schema", t.ID.Schema), checkName("table", t.ID.Name))
	for _, name := range t.Names() {
		if slices.Contains([]string{"", "ctid", "xmin", "xmax", "cmin", "cmax", "tableoid"}, name) {
			return diag.TableMismatch.Errorf("%s has a column %q, a name that PostgreSQL does not allow", t.ID, name).Fix(renameFix)
		}
		err = cmp.Or(err, checkName("column", name))
	}
	return err
}

func (c *conn) Create(ctx context.Context, t *table.Table, bare bool) error {
	if err := c.CheckCreate(ctx, t); err != nil {
		return err
	}
	types, err := c.columnTypes(ctx, t)
	if err != nil {
		return err
	}
	name, columns := qualified(t.ID), make([]string, len(t.Columns))
	var after []string
	comment := func(on, text string) {
		if text != "" {
			after = append(after, "COMMENT ON "+on+" IS "+literal(strings.ReplaceAll(text, "\x00", " ")))
		}
	}
	comment("TABLE "+name, t.Comment)
	for i, column := range t.Columns {
		if columns[i] = quote(column.Name) + " " + types[i]; column.NotNull || slices.Contains(t.PrimaryKey.Names(), column.Name) {
			columns[i] += " NOT NULL"
		}
		comment("COLUMN "+name+"."+quote(column.Name), column.Comment)
	}
	if !bare {
		indexes, err := c.missingIndexes(ctx, t, &table.Table{})
		if err != nil {
			return err
		}
		after = append(after, indexes...)
	}
	return c.run(ctx, fmt.Sprintf("CREATE TABLE %s (%s); %s", name, strings.Join(columns, ", "), strings.Join(after, "; ")))
}

// columnTypes keeps each native type that this database has. In place of one that it
// lacks, a domain gets its base type if the engine has that, and all else gets text.
func (c *conn) columnTypes(ctx context.Context, t *table.Table) ([]string, error) {
	types, tests := make([]string, len(t.Columns)), make([]string, len(t.Columns))
	for i, column := range t.Columns {
		types[i], tests[i] = cmp.Or(column.SinkType, typeFor(column)), "false"
		if t.Catalog == catalog && column.Native != "" && column.SinkType == "" {
			tests[i] = "(SELECT typtype <> 'p' FROM pg_type WHERE oid = to_regtype(" + literal(column.Native) + "))"
		}
	}
	if t.Catalog != catalog {
		return types, nil
	}
	known, err := c.query(ctx, "SELECT "+strings.Join(tests, ", "))
	if err != nil {
		return nil, err
	}
	for i, column := range t.Columns {
		if known[0][i] == "t" {
			types[i] = column.Native
		} else if types[i] == "text" && column.SinkType == "" && strings.HasSuffix(column.Native, "[]") {
			types[i] = "text[]"
		}
	}
	return types, nil
}

// keysOf lists the primary key, without a kind, and then the indexes.
func keysOf(t *table.Table) (keys []table.Key) {
	if t.PrimaryKey != nil {
		keys = append(keys, table.Key{Name: t.PrimaryKey.Name, Columns: t.PrimaryKey.Columns})
	}
	for _, k := range t.Constraints {
		if (k.Kind == table.IndexKey || k.Kind == table.UniqueKey) && len(k.Columns) > 0 {
			keys = append(keys, k)
		}
	}
	return keys
}

// missingIndexes returns a statement for each key of t that the existing table lacks.
func (c *conn) missingIndexes(ctx context.Context, t, existing *table.Table) (statements []string, err error) {
	present, taken := keysOf(existing), []string{t.ID.Name}
	for _, k := range keysOf(t) {
		if at := slices.IndexFunc(present, func(p table.Key) bool { return p.Kind == k.Kind && slices.Equal(p.Names(), k.Names()) }); at >= 0 {
			present = slices.Delete(present, at, at+1)
			continue
		}
		name, err := c.freeName(ctx, t.ID.Schema, indexName(t, k), taken)
		if err != nil {
			return nil, err
		}
		taken, statements = append(taken, name), append(statements, createIndex(t.ID, name, k))
	}
	return statements, nil
}

// indexName puts the table's name before one from another system. Here tables and
// indexes share their names, so a bare one might be that of a table yet to come.
func indexName(t *table.Table, k table.Key) string {
	switch {
	case k.Kind == "" && (t.Catalog != catalog || k.Name == "" || strings.HasSuffix(k.Name, "_pkey")):
		return clip(t.ID.Name, longestName-len("_pkey")) + "_pkey"
	case k.Name == "":
		return t.ID.Name + "_" + strings.Join(k.Names(), "_") + "_idx"
	case t.Catalog == catalog || strings.HasPrefix(k.Name, t.ID.Name+"_"):
		return k.Name
	}
	return t.ID.Name + "_" + k.Name
}

// freeName numbers a name until it is neither in the schema nor taken.
func (c *conn) freeName(ctx context.Context, schema, wanted string, taken []string) (string, error) {
	name := clip(wanted, longestName)
	for n := 2; ; n++ {
		rows, err := c.query(ctx, `SELECT 1 FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
			WHERE nspname::text = coalesce(nullif($1::text, ''), current_schema()) AND relname = $2`, schema, name)
		if err != nil || len(rows) == 0 && !slices.Contains(taken, name) {
			return name, err
		}
		suffix := fmt.Sprint("_", n)
		name = clip(wanted, longestName-len(suffix)) + suffix
	}
}

func createIndex(on table.ID, name string, k table.Key) string {
	columns, descending := make([]string, len(k.Columns)), false
	for i, c := range k.Columns {
		if columns[i] = quote(c.Name); c.Descending && k.Kind != "" {
			columns[i], descending = columns[i]+" DESC", true
		}
	}
	form := "CREATE INDEX %[2]s ON %[1]s (%[3]s)"
	switch {
	case k.Kind == "":
		form = "ALTER TABLE %s ADD CONSTRAINT %s PRIMARY KEY (%s)"
	case k.Kind == table.UniqueKey && descending:
		form = "CREATE UNIQUE INDEX %[2]s ON %[1]s (%[3]s)"
	case k.Kind == table.UniqueKey:
		form = "ALTER TABLE %s ADD CONSTRAINT %s UNIQUE (%s)"
	}
	return fmt.Sprintf(form, qualified(on), quote(name), strings.Join(columns, ", "))
}

// Complete looks for repeated keys only if the primary key cannot be built without.
func (c *conn) Complete(ctx context.Context, t *table.Table) error {
	existing, err := c.Describe(ctx, t.ID)
	if err != nil {
		return err
	}
	if existing == nil {
		return diag.NoSuchTable.Errorf("the table %s does not exist", t.ID)
	}
	statements, err := c.missingIndexes(ctx, t, existing.Table)
	if err != nil {
		return err
	}
	for i, statement := range statements {
		err := c.run(ctx, statement)
		if i == 0 && t.PrimaryKey != nil && existing.PrimaryKey == nil && hasState(err, uniqueViolation) {
			err = c.run(ctx, fmt.Sprintf(`DELETE FROM %[1]s WHERE ctid IN (SELECT ctid FROM
				(SELECT ctid, row_number() OVER (PARTITION BY %[2]s ORDER BY ctid DESC) FROM %[1]s) AS copies(ctid, n) WHERE n > 1); %[3]s`,
				qualified(t.ID), quoteAll(t.PrimaryKey.Names()), statement))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
