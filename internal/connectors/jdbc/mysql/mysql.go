// Package mysql is the Jdbc connector's dialect for MySQL 8 and MariaDB.
package mysql

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

const catalogName = "MySQL"

// Dialect is MySQL and MariaDB.
var Dialect = dialect.Dialect{Name: catalogName, Schemes: []string{"mysql", "mariadb"}, Aliases: []string{"MariaDB"}, Parse: parse}

// server is a [dialect.Server].
type server struct {
	syntax
	mapping
	readOnly         bool
	hosts            []host // tried in order
	database         string
	user, password   string
	security         security
	connectTimeout   time.Duration
	socketTimeout    time.Duration
	compress         bool
	sessionVariables string
	zone             *time.Location // nil unless the URL names one
	forceZone        bool           // the zone is also that of reading sessions
}

type host struct{ network, address string }

func (s *server) String() string {
	addresses := make([]string, len(s.hosts))
	for i, h := range s.hosts {
		addresses[i] = h.address
	}
	return strings.TrimSuffix("mysql://"+strings.Join(addresses, ",")+"/"+s.database, "/")
}

func (s *server) Resolve(name table.ID) table.ID {
	return table.ID{Database: cmp.Or(name.Database, name.Schema, s.database), Name: name.Name}
}

// ParsePath takes all before the last dot for the database, unless the path starts
// with the URL's. So either name may hold dots.
func (s *server) ParsePath(path string) (table.ID, error) {
	dot := strings.LastIndexByte(path, '.')
	if strings.HasPrefix(path, s.database+".") {
		dot = len(s.database)
	}
	if dot == 0 || dot == len(path)-1 || dot < 0 && s.database == "" {
		return table.ID{}, diag.BadOption.Errorf("%q is not a table's path", path).Fix("write database.table")
	}
	return table.ID{Database: path[:max(dot, 0)], Name: path[dot+1:]}, nil
}

// Scope is the same for all tables: one session reaches every database.
func (s *server) Scope(table.ID) string { return "" }

func (s *server) File() string { return "" }

func (s *server) StoresNUL() bool { return true }

func (s *server) Connect(ctx context.Context, _ string) (dialect.Conn, error) {
	c, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (s *server) connect(ctx context.Context) (c *conn, err error) {
	for _, h := range s.hosts {
		if c, err = s.open(ctx, h); !diag.IsTransient(err) {
			break
		}
	}
	return c, err
}

func (s *server) Provide(ctx context.Context, name table.ID) error {
	if name.Database == "" {
		return noDatabaseNamed(name)
	}
	if err := checkName("database", name.Database); err != nil {
		return err
	}
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer c.Close() //nolint:errcheck // it never fails
	if exists, err := c.hasDatabase(ctx, name.Database); exists || err != nil {
		return err
	}
	return c.exec(ctx, "CREATE DATABASE IF NOT EXISTS "+quoteName(name.Database)+" CHARACTER SET utf8mb4")
}
