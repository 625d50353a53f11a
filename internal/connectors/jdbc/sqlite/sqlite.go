// Package sqlite is the Jdbc dialect of SQLite files.
//
// SQLite types values, not columns. A column's declared type says what its values
// are read as, and one that does not fit is refused. Where the declaration says
// nothing, the first rows decide.
package sqlite

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/confine"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// Dialect is SQLite.
var Dialect = dialect.Dialect{Name: catalog, Schemes: []string{"sqlite"}, Parse: parse}

const (
	catalog = "Sqlite"
	main    = "main"
)

// server is a file, and how to open it.
type server struct {
	*file
	writing, native     bool
	dates               bool // see [dialect.Settings.SQLiteDates]
	readOnly, immutable bool
	patience            time.Duration // with another process's lock
	pragmas             []string
	limits              *confine.Limits
}

func (s *server) String() string { return s.path }

func (s *server) File() string { return s.path }

func (s *server) StoresNUL() bool { return true }

func (s *server) Scope(table.ID) string { return main }

func (s *server) Resolve(name table.ID) table.ID { return table.ID{Database: main, Name: name.Name} }

func (s *server) ParsePath(path string) (table.ID, error) {
	name := path[strings.LastIndexByte(path, '.')+1:]
	if name == "" {
		return table.ID{}, diag.BadOption.Errorf("%q names no table", path).Fix("write main.TABLE")
	}
	return table.ID{Database: main, Name: name}, nil
}

func (s *server) Quote(name string) string { return quote(name) }

// quote uses backticks, since SQLite takes an unknown name in double quotes for a string.
func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return strings.Join(quoted, ", ")
}

func (s *server) Table(name table.ID) string { return main + "." + quote(name.Name) }

func (s *server) Param(int) string { return "?" }

func (s *server) Bound(int, table.Column) string { return "?" }

func (s *server) Orderable(c table.Column) bool {
	d := declare(c.Native)
	return !d.mixed && (c.Type.Kind != table.Decimal || d.affinity != textAffinity)
}

func (s *server) Provide(context.Context, table.ID) error {
	if _, err := os.Stat(s.path); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// An empty file is an empty database. Its first commit syncs the folder too.
	err := os.MkdirAll(filepath.Dir(s.path), 0o777)
	if err == nil {
		err = s.create()
	}
	if err != nil {
		return diag.FileAccess.Errorf("cannot create the database: %w", err)
	}
	return nil
}

func (s *server) Connect(ctx context.Context, _ string) (dialect.Conn, error) {
	switch info, err := os.Stat(s.path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, diag.NoSuchTable.Errorf("%w: %s", dialect.ErrNoDatabase, s.path).Fix("check the URL; a relative path starts at the working directory")
	case err != nil:
		return nil, diag.FileAccess.Errorf("cannot open the database: %w", err)
	case !info.Mode().IsRegular():
		return nil, diag.ConnectFailed.Errorf("%s is not a file", s.path).Fix("name the database file itself in the URL")
	}
	h, err := s.open(false)
	if err != nil {
		return nil, s.explain(err)
	}
	c := &conn{server: s, handle: h}
	if err := c.configure(ctx); err != nil {
		_ = c.Close()
		return nil, s.explain(err)
	}
	return c, nil
}

// create goes through SQLite, because closing a file behind its back would drop
// the locks that this process holds on it.
func (s *server) create() error {
	h, err := s.open(true)
	if err == nil {
		h.close()
	}
	return err
}
