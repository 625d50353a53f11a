package mysql

import (
	"context"
	"database/sql/driver"
	"reflect"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

const primaryName = "PRIMARY"

func noDatabaseNamed(name table.ID) error {
	return diag.NoSuchTable.Errorf("nothing says which database %q is in", name.Name).Fix("name the database in the URL, or write database.table")
}

func (c *conn) hasDatabase(ctx context.Context, name string) (bool, error) {
	found, err := c.one(ctx, "SELECT 1 FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = "+c.escapes.quote(name))
	return found != nil, err
}

func (c *conn) Tables(ctx context.Context, beside table.ID) ([]table.ID, error) {
	if beside.Database == "" {
		return nil, noDatabaseNamed(beside)
	}
	var names []table.ID
	err := c.records(ctx, "SELECT TABLE_NAME AS name FROM information_schema.TABLES WHERE TABLE_TYPE NOT IN ('SEQUENCE', 'TEMPORARY') AND TABLE_SCHEMA = "+
		c.escapes.quote(beside.Database), func(r record) {
		names = append(names, table.ID{Database: beside.Database, Name: r["name"]})
	})
	slices.SortFunc(names, func(a, b table.ID) int { return strings.Compare(a.Name, b.Name) })
	return names, err
}

// about is the condition for a table's rows in information_schema.
func (c *conn) about(name table.ID) string {
	return " WHERE TABLE_SCHEMA = " + c.escapes.quote(name.Database) + " AND TABLE_NAME = " + c.escapes.quote(name.Name)
}

func (c *conn) Describe(ctx context.Context, name table.ID) (*dialect.Description, error) {
	if name.Database == "" {
		return nil, noDatabaseNamed(name)
	}
	if checkName("table", name.Name) != nil {
		return nil, nil //nolint:nilerr // no table can have this name
	}
	found, err := c.one(ctx, `SELECT TABLE_TYPE AS kind, TABLE_ROWS AS estimate, TABLE_COMMENT AS remark,
		(SELECT e.TRANSACTIONS FROM information_schema.ENGINES e WHERE e.ENGINE = t.ENGINE) AS transactions FROM information_schema.TABLES t`+c.about(name))
	if err != nil {
		return nil, err
	}
	if found == nil {
		return nil, c.whyUnseen(ctx, name)
	}
	d := &dialect.Description{Table: &table.Table{ID: name, Catalog: catalogName}, Rows: -1, Atomic: found["transactions"] != "NO"}
	if !strings.Contains(found["kind"], "VIEW") {
		d.Comment = found["remark"]
	}
	if found["estimate"] != "" {
		d.Rows = found.int("estimate")
	}
	if err := c.describeColumns(ctx, d); err != nil {
		return nil, err
	}
	return d, c.describeKeys(ctx, d.Table)
}

// whyUnseen tells a reader if the catalog hides a table for lack of rights. A
// writer may well lack the right to read, and learns more when it creates the table.
func (c *conn) whyUnseen(ctx context.Context, name table.ID) error {
	if c.server.writing {
		return nil
	}
	err := c.exec(ctx, "SELECT 1 FROM "+quoteTable(name)+" LIMIT 0")
	if n := number(err); n == erNoSuchTable || n == erNoSuchDatabase {
		return nil
	}
	return err
}

func (c *conn) describeColumns(ctx context.Context, d *dialect.Description) error {
	// Only MySQL has SRS_ID, hence the star.
	columns, err := c.all(ctx, "SELECT * FROM information_schema.COLUMNS"+c.about(d.ID)+" ORDER BY ORDINAL_POSITION")
	if err != nil {
		return err
	}
	if len(columns) == 0 { // a view that has lost its table, most likely
		if err := c.exec(ctx, "SELECT * FROM "+quoteTable(d.ID)+" LIMIT 0"); err != nil {
			return err
		}
	}
	var checks []string
	if c.mariaDB { // whose JSON is longtext with a check
		err := c.records(ctx, "SELECT CHECK_CLAUSE AS clause FROM information_schema.CHECK_CONSTRAINTS"+
			strings.Replace(c.about(d.ID), "TABLE_SCHEMA", "CONSTRAINT_SCHEMA", 1), func(r record) { checks = append(checks, r["clause"]) })
		if err != nil {
			return err
		}
	}
	var unknown []string
	for _, r := range columns {
		name, t := r["COLUMN_NAME"], parseType(r["COLUMN_TYPE"])
		t.charset, t.collation, t.srid = r["CHARACTER_SET_NAME"], r["COLLATION_NAME"], r["SRS_ID"]
		if t.is("longtext") && (slices.Contains(checks, "json_valid("+quoteName(name)+")") || slices.Contains(checks, `json_valid("`+name+`")`)) {
			t.name = "json"
		}
		column, known := c.server.column(name, t, r.int("CHARACTER_MAXIMUM_LENGTH"), r["IS_NULLABLE"] == "NO")
		if !known {
			unknown = append(unknown, name+" "+column.Native)
		}
		column.Comment = r["COLUMN_COMMENT"]
		d.Columns = append(d.Columns, column)
		switch extra := strings.ToUpper(r["EXTRA"]); {
		case strings.Contains(extra, "VIRTUAL GENERATED") || strings.Contains(extra, "STORED GENERATED"):
			d.Generated = append(d.Generated, name)
		case strings.Contains(extra, "AUTO_INCREMENT"):
			d.Filled = append(d.Filled, name)
		}
	}
	return unknownTypes(unknown)
}

func unknownTypes(columns []string) error {
	if columns == nil {
		return nil
	}
	return diag.NotSupported.Errorf("the types of these columns are not supported yet: %s", strings.Join(columns, ", ")).Fix("cast them to char or binary in `query`")
}

func (c *conn) describeKeys(ctx context.Context, t *table.Table) error {
	parts, err := c.all(ctx, `SELECT INDEX_NAME AS name, NON_UNIQUE AS repeats, COLUMN_NAME AS part, COLLATION AS direction, SUB_PART AS prefix, INDEX_TYPE AS kind
		FROM information_schema.STATISTICS`+c.about(t.ID)+" ORDER BY INDEX_NAME, SEQ_IN_INDEX")
	for len(parts) > 0 {
		key, plain := table.Key{Name: parts[0]["name"], Kind: table.IndexKey}, true
		if parts[0].int("repeats") == 0 {
			key.Kind, key.Enforced = table.UniqueKey, true
		}
		for ; len(parts) > 0 && parts[0]["name"] == key.Name; parts = parts[1:] {
			p := parts[0]
			if p["part"] == "row_end" && t.Index("row_end") < 0 {
				continue // MariaDB adds it, unseen, to the keys of a table that keeps its history
			}
			plain = plain && t.Index(p["part"]) >= 0 && p["prefix"] == "" && !slices.Contains([]string{"FULLTEXT", "SPATIAL", "VECTOR"}, p["kind"])
			key.Columns = append(key.Columns, table.KeyColumn{Name: p["part"], Descending: p["direction"] == "D"})
		}
		switch {
		case plain && key.Name == primaryName:
			key.Kind = ""
			t.PrimaryKey = &key
		case plain:
			t.Constraints = append(t.Constraints, key)
		}
	}
	return err
}

func (c *conn) DescribeQuery(ctx context.Context, sql string) (columns []table.Column, err error) {
	c.goHome(ctx)
	if !c.mariaDB { // MySQL runs a subquery of one row, such as a sum, while it plans
		sql = "(\n" + sql + "\n) LIMIT 0"
	}
	var unknown []string
	err = c.call(ctx, func() error {
		rows, err := c.db.QueryContext(ctx, "SELECT * FROM (\n"+sql+"\n) q LIMIT 0", nil)
		if err != nil {
			return err
		}
		for i, name := range rows.Columns() {
			t, length := resultType(rows, i)
			// The servers' word that a result is never null does not hold for rollups.
			column, known := c.server.column(name, t, length, false)
			if columns = append(columns, column); !known {
				unknown = append(unknown, name)
			}
		}
		return rows.Close()
	})
	if err != nil {
		return nil, err
	}
	return columns, unknownTypes(unknown)
}

// resultType gives the type of a result's column, and the length of an enum or set.
func resultType(rows driver.Rows, i int) (t columnType, length int64) {
	name := strings.ToLower(rows.(driver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(i))
	t.name, t.unsigned = strings.CutPrefix(name, "unsigned ")
	precision, scale, _ := rows.(driver.RowsColumnTypePrecisionScale).ColumnTypePrecisionScale(i)
	switch width := resultWidth(rows, i); {
	case t.is("decimal"):
		t.args = []int{int(min(max(precision, scale, 1), table.MaxPrecision)), int(scale)}
	case t.is("time", "datetime", "timestamp") && scale > 0:
		t.args = []int{int(min(scale, maxFraction))}
	case t.is("bit", "binary", "varbinary"), t.is("tinyint") && width == 1:
		t.args = []int{int(width)}
	case t.is("char", "varchar"):
		t.args = []int{int(width / maxCharBytes)}
	case t.labelled():
		length = width / maxCharBytes
	case t.text(): // all sizes are reported as one
		t.name = "longtext"
	case t.blob():
		t.name = "longblob"
	}
	return t, length
}

// resultWidth returns the width that the server gave for a result's column. Only it
// tells tinyint(1) from tinyint and bit(1) from bit(8), and the driver keeps it
// private. The tests of DescribeQuery fail if a new driver moves it.
func resultWidth(rows driver.Rows, i int) int64 {
	return int64(reflect.ValueOf(rows).Elem().FieldByName("rs").FieldByName("columns").Index(i).FieldByName("length").Uint())
}
