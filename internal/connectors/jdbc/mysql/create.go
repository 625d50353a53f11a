package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// The servers' limits, of which the lengths are in characters.
const (
	maxName          = 64
	maxColumnComment = 1024
	maxTableComment  = 2048
	maxColumns       = 1017
	maxKeys          = 64
)

// outsideCatalog reports whether a character cannot be in a name or a comment,
// which the servers keep in three-byte UTF-8.
func outsideCatalog(r rune) bool { return r == 0 || r > 0xFFFF }

// fitText makes text fit the catalog.
func fitText(text string, limit int) string {
	runes := []rune(text)
	runes = runes[:min(len(runes), limit)]
	for i, r := range runes {
		if outsideCatalog(r) {
			runes[i] = utf8.RuneError
		}
	}
	return string(runes)
}

// freeName returns a name like wanted that is not taken, and takes it. An index
// shares its names only with the others of its table.
func freeName(wanted string, taken map[string]bool) string {
	for n, suffix := 2, ""; ; n, suffix = n+1, "_"+strconv.Itoa(n) {
		name := strings.TrimRight(fitText(wanted, maxName-len(suffix)), " ") + suffix
		if name != "" && !taken[strings.ToLower(name)] {
			taken[strings.ToLower(name)] = true
			return name
		}
	}
}

func checkName(what, name string) error {
	var problem string
	switch {
	case name == "":
		problem = "is empty"
	case utf8.RuneCountInString(name) > maxName:
		problem = fmt.Sprintf("is longer than the %d characters that MySQL allows", maxName)
	case strings.TrimRight(name, " \t\r\n") != name:
		problem = "ends in a space, which MySQL does not allow"
	case strings.ContainsFunc(name, outsideCatalog):
		problem = "has a character that MySQL does not allow"
	default:
		return nil
	}
	return diag.TableMismatch.Errorf("the %s name %q %s", what, name, problem).Fix("give the %s another name", what)
}

func (c *conn) CheckCreate(_ context.Context, t *table.Table) error {
	if t.ID.Database == "" {
		return noDatabaseNamed(t.ID)
	}
	if err := checkName("database", t.ID.Database); err != nil {
		return err
	}
	if err := checkName("table", t.ID.Name); err != nil {
		return err
	}
	if len(t.Columns) > maxColumns {
		return diag.TableMismatch.Errorf("%s has %d columns, and InnoDB allows %d", t.ID, len(t.Columns), maxColumns)
	}
	seen := map[string]string{}
	for _, column := range t.Columns {
		if err := checkName("column", column.Name); err != nil {
			return err
		}
		if other, taken := seen[strings.ToLower(column.Name)]; taken {
			return diag.TableMismatch.Errorf("the columns %q and %q of %s are one name to MySQL, which ignores their case", other, column.Name, t.ID).Fix("rename one of them")
		}
		seen[strings.ToLower(column.Name)] = column.Name
	}
	keys, maxParts := keysOf(t), 16
	if c.mariaDB {
		maxParts = 32
	}
	if len(keys) > maxKeys {
		return diag.TableMismatch.Errorf("%s has %d indexes, and MySQL allows %d", t.ID, len(keys), maxKeys).Fix("create the table yourself, or set create_index = false")
	}
	for _, key := range keys {
		if len(key.Columns) > maxParts {
			return diag.TableMismatch.Errorf("the key %s of %s has %d columns, and the server allows %d", key.Name, t.ID, len(key.Columns), maxParts)
		}
		if part := slices.Index(placesOf(t, key), -1); part >= 0 {
			return diag.TableMismatch.Errorf("%s has no column %q for its key %s", t.ID, key.Columns[part].Name, key.Name)
		}
	}
	return nil
}

func (c *conn) Create(ctx context.Context, bare bool, tables ...*table.Table) error {
	return dialect.EachTable(tables, func(t *table.Table) error { return c.create(ctx, t, bare) })
}

func (c *conn) create(ctx context.Context, t *table.Table, bare bool) error {
	if err := c.CheckCreate(ctx, t); err != nil {
		return err
	}
	types, err := c.layout(ctx, t)
	if err != nil {
		return err
	}
	var parts []string
	for i, column := range t.Columns {
		column.NotNull = column.NotNull || slices.Contains(t.PrimaryKey.Names(), column.Name)
		parts = append(parts, c.spellColumn(column, types[i]))
	}
	// InnoDB stores rows by their primary key, so adding that later would copy them all.
	for _, key := range keysOf(t) {
		if !bare || key.Kind != table.IndexKey {
			parts = append(parts, spellKey(t, types, key))
		}
	}
	create := fmt.Sprintf("CREATE TABLE %s (\n%s\n) ENGINE=InnoDB ROW_FORMAT=DYNAMIC CHARSET=utf8mb4 COLLATE=%s COMMENT=%s",
		quoteTable(t.ID), strings.Join(parts, ",\n"), c.binaryCollation(), c.escapes.quote(fitText(t.Comment, maxTableComment)))
	if err = c.exec(ctx, create); number(err) != erRowTooLarge {
		return err
	}
	// With some hundreds of strings InnoDB cannot promise that every row will fit
	// its page. Most do, and it refuses each one that does not.
	if c.exec(ctx, "SET SESSION innodb_strict_mode = 0") == nil {
		err = c.exec(ctx, create)
	}
	if number(err) == erRowTooLarge {
		return diag.TableMismatch.Errorf("%s is too wide: %w", t.ID, err).Fix("write fewer columns, or create the table yourself with innodb_strict_mode off")
	}
	return err
}

func (c *conn) spellColumn(column table.Column, t columnType) string {
	sql := quoteName(column.Name) + " " + cmp.Or(column.SinkType, t.spell(c.escapes.quote))
	if column.NotNull {
		sql += " NOT"
	}
	if sql += " NULL"; column.Comment != "" {
		sql += " COMMENT " + c.escapes.quote(fitText(column.Comment, maxColumnComment))
	}
	return sql
}

func spellKey(t *table.Table, types []columnType, key table.Key) string {
	// Any longer prefix would only make the index larger.
	const textPrefix = 255
	places := placesOf(t, key)
	parts, limits := make([]string, len(places)), keyLimits(types, places)
	for part, column := range key.Columns {
		if parts[part] = quoteName(column.Name); key.Kind == table.IndexKey && limits[part] > 0 {
			parts[part] += fmt.Sprintf("(%d)", min(limits[part], textPrefix))
		}
		if column.Descending {
			parts[part] += " DESC"
		}
	}
	head := "PRIMARY KEY"
	switch key.Kind {
	case table.UniqueKey:
		head = "UNIQUE KEY " + quoteName(key.Name)
	case table.IndexKey:
		head = "KEY " + quoteName(key.Name)
	}
	return head + " (" + strings.Join(parts, ", ") + ")"
}

// Complete finds no rows that share a key, since a bare table has its unique keys.
func (c *conn) Complete(ctx context.Context, tables ...*table.Table) error {
	return dialect.EachTable(tables, func(t *table.Table) error { return c.complete(ctx, t) })
}

func (c *conn) complete(ctx context.Context, t *table.Table) error {
	missing := slices.DeleteFunc(keysOf(t), func(key table.Key) bool { return key.Kind != table.IndexKey })
	if len(missing) == 0 {
		return nil
	}
	err := c.records(ctx, "SELECT INDEX_NAME AS name FROM information_schema.STATISTICS"+c.about(t.ID), func(r record) {
		missing = slices.DeleteFunc(missing, func(key table.Key) bool { return strings.EqualFold(key.Name, r["name"]) })
	})
	if err != nil || len(missing) == 0 {
		return err
	}
	types, err := c.layout(ctx, t)
	if err != nil {
		return err
	}
	return c.exec(ctx, "ALTER TABLE "+quoteTable(t.ID)+" "+joinMapped(missing, func(key table.Key) string { return "ADD " + spellKey(t, types, key) }))
}
