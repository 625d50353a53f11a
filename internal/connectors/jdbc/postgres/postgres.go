// Package postgres is the Jdbc dialect of PostgreSQL 10 and later.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

const catalog = "Postgres"

// Dialect is PostgreSQL.
var Dialect = dialect.Dialect{
	Name:    catalog,
	Schemes: []string{"postgresql", "postgres"},
	Aliases: []string{"PostgreSQL"},
	Parse:   parse,
}

func (s *server) String() string {
	var hosts []string
	for _, h := range s.hosts {
		hosts = append(hosts, h.String())
	}
	return "postgresql://" + strings.Join(hosts, ",") + "/" + s.database
}

func (s *server) Resolve(name table.ID) table.ID {
	name.Database, name.Schema = cmp.Or(name.Database, s.database), cmp.Or(name.Schema, soleSchema(s.searchPath))
	return name
}

// soleSchema returns the schema of a search path that has just one.
func soleSchema(path string) string {
	name := strings.TrimSpace(path)
	switch {
	case strings.Contains(name, ",") || strings.Trim(name, `"`) == "$user":
		return ""
	case len(name) > 1 && name[0] == '"' && name[len(name)-1] == '"':
		return strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
	}
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

// ParsePath gives spare dots to the table if the path starts with the URL's
// database, and otherwise to the database.
func (s *server) ParsePath(path string) (table.ID, error) {
	parts := strings.Split(path, ".")
	if rest, ok := strings.CutPrefix(path, s.database+"."); ok && len(parts) > 2 {
		if parts = append([]string{s.database}, strings.SplitN(rest, ".", 2)...); len(parts) == 2 && rest != "" {
			return table.ID{Database: s.database, Name: rest}, nil
		}
	}
	if slices.Contains(parts, "") {
		return table.ID{}, diag.BadOption.Errorf("%q is not the path of a table", path).Fix("write database.schema.table or schema.table")
	}
	n := len(parts)
	if n == 1 {
		return table.ID{Name: path}, nil
	}
	return table.ID{Database: strings.Join(parts[:n-2], "."), Schema: parts[n-2], Name: parts[n-1]}, nil
}

func (s *server) Scope(name table.ID) string { return name.Database }

func (s *server) File() string { return "" }

func (s *server) StoresNUL() bool { return false }

func (s *server) Provide(ctx context.Context, name table.ID) error {
	if err := errors.Join(checkName("database", name.Database), checkName("schema", name.Schema)); err != nil {
		return err
	}
	c, err := s.connect(ctx, name.Database)
	if errors.Is(err, dialect.ErrNoDatabase) {
		if err = s.createDatabase(ctx, name.Database); err == nil {
			c, err = s.connect(ctx, name.Database)
		}
	}
	if err != nil {
		return err
	}
	defer c.Close() //nolint:errcheck // nothing is pending
	found, err := c.query(ctx, "SELECT 1 FROM pg_namespace WHERE nspname = $1", name.Schema)
	if err != nil || len(found) > 0 || name.Schema == "" {
		return err
	}
	return ignoring(c.run(ctx, "CREATE SCHEMA IF NOT EXISTS "+quote(name.Schema)), uniqueViolation)
}

func (s *server) createDatabase(ctx context.Context, name string) (err error) {
	for _, existing := range []string{s.database, "postgres", "template1"} {
		var c *conn
		if c, err = s.connect(ctx, existing); err == nil {
			defer c.Close() //nolint:errcheck // nothing is pending
			return ignoring(c.run(ctx, "CREATE DATABASE "+quote(name)), duplicateDatabase, uniqueViolation)
		}
	}
	return fmt.Errorf("cannot create the database %q: %w", name, err)
}

func (s *server) Quote(name string) string { return quote(name) }

func (s *server) Table(name table.ID) string { return qualified(name) }

func (s *server) Param(n int) string { return param(n) }

// Bound leaves most types to the server, which gives a parameter its column's. An
// integer is widened, since a user's bound may lie outside the column's range.
func (s *server) Bound(n int, of table.Column) string {
	switch of.Type.Kind {
	case table.TinyInt, table.SmallInt, table.Int, table.BigInt:
		return param(n) + "::bigint"
	case table.TimestampTZ:
		return "(" + param(n) + "::timestamp AT TIME ZONE 'UTC')"
	}
	return param(n)
}

func (s *server) Orderable(c table.Column) bool {
	if c.Type.Kind != table.String {
		return !c.Type.Kind.Nested() && c.Type.Kind != table.Boolean && c.Native != "money"
	}
	return slices.Contains([]string{"text", "character varying", "character", "bpchar", "name", "uuid", "numeric"}, unmodified(c.Native))
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return strings.Join(quoted, ", ")
}

func qualified(name table.ID) string {
	if name.Schema == "" {
		return quote(name.Name)
	}
	return quote(name.Schema) + "." + quote(name.Name)
}

var literalEscapes = strings.NewReplacer(`\`, `\\`, `'`, `''`)

func literal(text string) string { return "E'" + literalEscapes.Replace(text) + "'" }

func param(n int) string { return "$" + strconv.Itoa(n) }
