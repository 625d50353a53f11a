package postgres

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/table"
)

// relation finds, as c, the table $2 in the schema $1 or else on the search path. The
// names are compared as text too, because the type name cuts a long one short.
const relation = `FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE c.relname = $2::text::name AND c.relname::text = $2 AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
	AND (n.nspname::text = $1::text OR $1 = '' AND pg_table_is_visible(c.oid))`

// relations does so for arrays of schemas and names. OFFSET keeps each a look in the index,
// however stale the statistics of the catalog are.
var relations = `FROM unnest($1::text[], $2::text[]) WITH ORDINALITY wanted(schema, name, place), LATERAL (SELECT c.oid, n.nspname, c.relkind,
	c.relowner, c.relhasrules, c.relhastriggers ` + strings.NewReplacer("$1", "wanted.schema", "$2", "wanted.name").Replace(relation) + ` OFFSET 0) c`

// namesPerQuery keeps a query of the catalog cheap enough that the server does not compile it.
const namesPerQuery = 100

// lookUp returns the chosen columns of [relations] for each name, or nil where there is no such table.
func (c *conn) lookUp(ctx context.Context, columns string, names []table.ID) ([][]string, error) {
	found := make([][]string, len(names))
	for from := 0; from < len(names); from += namesPerQuery {
		var schemas, tables []string
		for _, name := range names[from:min(from+namesPerQuery, len(names))] {
			schemas, tables = append(schemas, name.Schema), append(tables, name.Name)
		}
		rows, err := c.query(ctx, "SELECT place, "+columns+" "+relations, textArray(schemas), textArray(tables))
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			place, _ := strconv.Atoi(row[0])
			found[from+place-1] = row[1:]
		}
	}
	return found, nil
}

var itemEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func textArray(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = `"` + itemEscapes.Replace(item) + `"`
	}
	return "{" + strings.Join(quoted, ",") + "}"
}

func (c *conn) Tables(ctx context.Context, beside table.ID) ([]table.ID, error) {
	rows, err := c.query(ctx, `SELECT n.nspname, c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE n.nspname::text = coalesce(nullif($1::text, ''), current_schema()) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
		AND NOT (c.relispartition AND EXISTS (SELECT FROM pg_inherits i JOIN pg_class p ON p.oid = i.inhparent
			WHERE i.inhrelid = c.oid AND p.relnamespace = n.oid))
		ORDER BY c.relname`, beside.Schema)
	names := make([]table.ID, len(rows))
	for i, row := range rows {
		names[i] = table.ID{Database: c.database, Schema: row[0], Name: row[1]}
	}
	return names, err
}

func (c *conn) DescribeQuery(ctx context.Context, sql string) ([]table.Column, error) {
	d, err := c.describe(ctx, sql, nil)
	if err == nil && c.server.ReadOnly {
		err = c.refuseWriting(ctx, sql)
	}
	if err != nil || len(d.Fields) == 0 {
		return nil, err
	}
	spellings := make([]string, len(d.Fields))
	for i, f := range d.Fields {
		spellings[i] = fmt.Sprintf("format_type('%d', %d)", f.DataTypeOID, f.TypeModifier)
	}
	natives, err := c.query(ctx, "SELECT "+strings.Join(spellings, ", "))
	if err != nil {
		return nil, err
	}
	columns := make([]table.Column, len(d.Fields))
	for i, f := range d.Fields {
		if columns[i], err = c.column(ctx, f.Name, pgType{f.DataTypeOID, int(f.TypeModifier), natives[0][i]}); err != nil {
			return nil, err
		}
	}
	return columns, nil
}

var writingWords = regexp.MustCompile(`(?i)\b(insert|update|delete|merge|into)\b`)

// refuseWriting finds a statement that changes rows before any of the job has run. It is
// sound by itself, and the server takes no such statement as a subquery.
func (c *conn) refuseWriting(ctx context.Context, sql string) error {
	if !writingWords.MatchString(sql) {
		return nil
	}
	const syntaxError, notSupported = "42601", "0A000"
	_, err := c.describe(ctx, "SELECT FROM ("+sql+"\n) q", nil)
	if hasState(err, syntaxError, notSupported) {
		return dialect.WouldWrite(errors.New("it is not a SELECT"))
	}
	return err
}
