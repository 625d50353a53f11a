//go:build unix

package dbtest

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/go-sql-driver/mysql"
)

// find returns the first of the programs that exists and suits.
func find(kind Kind, suits func(path string) bool, candidates ...string) (string, error) {
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil && suits(path) {
			return path, nil
		}
	}
	return "", fmt.Errorf("the %s server is %w", kind, ErrNotInstalled)
}

func flags(settings []string) (args []string) {
	for _, setting := range settings {
		args = append(args, "--"+setting)
	}
	return args
}

type postgres struct{}

func (postgres) scheme() string     { return "postgresql" }
func (postgres) stopSignal() string { return "QUIT" }

func (postgres) install(s *Server) (err error) {
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	slices.Reverse(debian)
	if s.program, err = find(s.Kind, func(string) bool { return true }, append([]string{"postgres"}, debian...)...); err != nil {
		return err
	}
	if os.Geteuid() == 0 {
		account, err := user.Lookup("postgres")
		if err != nil {
			return fmt.Errorf("PostgreSQL does not run as root: %w", err)
		}
		uid, _ := strconv.Atoi(account.Uid)
		gid, _ := strconv.Atoi(account.Gid)
		s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		if err := os.Chown(s.Dir, uid, gid); err != nil {
			return err
		}
	}
	if err := s.write("password", []byte(Password)); err != nil {
		return err
	}
	choices := []string{"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync"}
	return s.fromTemplate(choices, func() error {
		return s.run(filepath.Join(filepath.Dir(s.program), "initdb"), append(choices, "--pgdata", s.path("data"), "--username", User, "--pwfile", s.path("password"))...)
	})
}

func (postgres) arguments(s *Server) []string {
	settings := []string{"listen_addresses=" + s.Host, fmt.Sprint("port=", s.Port), "unix_socket_directories=", "max_connections=300", "timezone=UTC"}
	if s.Unsynced {
		settings = append(settings, "fsync=off", "full_page_writes=off")
	}
	if s.TLS {
		settings = append(settings, "ssl=on", "ssl_ca_file="+s.Certs.CA, "ssl_cert_file="+s.path("server.pem"), "ssl_key_file="+s.path("server.key"))
	}
	return append([]string{"-D", s.path("data")}, flags(append(settings, s.Settings...))...)
}

func (postgres) client(s *Server, database string) (*sql.DB, error) {
	if database == "" {
		database = "postgres"
	}
	return sql.Open("pgx", fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=prefer&timezone=UTC", User, Password, s.Address(), database))
}

func (postgres) ping(ctx context.Context, s *Server) error { return s.pingDatabase(ctx) }

// mysqld is MySQL or MariaDB.
type mysqld struct{}

func (mysqld) scheme() string     { return "mysql" }
func (mysqld) stopSignal() string { return "KILL" }

func (mysqld) ping(ctx context.Context, s *Server) error { return s.pingDatabase(ctx) }

// amongTools returns the places where `make test` may have installed a program.
func amongTools(program string) (places []string) {
	for dir, _ := os.Getwd(); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		places = append(places, filepath.Join(dir, ".tools", program, "bin", program))
	}
	return places
}

func (m mysqld) install(s *Server) (err error) {
	candidates := []string{"mariadbd", "/usr/sbin/mariadbd"}
	if s.Kind == KindMySQL {
		candidates = append([]string{"mysqld", "/usr/sbin/mysqld"}, amongTools("mysqld")...)
	}
	// MariaDB also installs itself under MySQL's name.
	s.program, err = find(s.Kind, func(path string) bool {
		version, err := exec.Command(path, "--version").Output()
		return err == nil && strings.Contains(string(version), "MariaDB") == (s.Kind == KindMariaDB)
	}, candidates...)
	if err != nil {
		return err
	}
	account := fmt.Sprintf("CREATE USER IF NOT EXISTS %[1]s IDENTIFIED BY '%[2]s';\nGRANT ALL ON *.* TO %[1]s WITH GRANT OPTION;\n", User, Password)
	if err := s.write("init.sql", []byte(account)); err != nil {
		return err
	}
	if s.Kind == KindMariaDB {
		return s.fromTemplate(nil, func() error { return s.run("mariadb-install-db", append(m.common(s), "--skip-test-db")...) })
	}
	// Of the settings, only these are fixed when the folder is made.
	fixed := slices.DeleteFunc(flags(s.Settings), func(flag string) bool {
		return !strings.HasPrefix(flag, "--lower") && !strings.Contains(flag, "page")
	})
	return s.fromTemplate(fixed, func() error {
		if err := s.run(s.program, slices.Concat(m.common(s), []string{"--initialize-insecure"}, fixed)...); err != nil {
			return err
		}
		return os.Remove(s.path("data/auto.cnf")) // so that each copy takes a UUID of its own
	})
}

func (mysqld) common(s *Server) []string {
	args := []string{"--no-defaults", "--datadir=" + s.path("data"), "--tmpdir=" + s.Dir, "--skip-name-resolve"}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	if s.Unsynced {
		args = append(args, "--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=0", "--sync-binlog=0")
	}
	return args
}

func (m mysqld) arguments(s *Server) []string {
	settings := []string{"bind-address=" + s.Host, fmt.Sprint("port=", s.Port), "socket=socket", "pid-file=" + s.path("pid"),
		"init-file=" + s.path("init.sql"), "max-connections=300", "character-set-server=utf8mb4"}
	if s.Kind == KindMySQL {
		settings = append(settings, "mysqlx=OFF")
	}
	switch {
	case s.TLS:
		settings = append(settings, "ssl-ca="+s.Certs.CA, "ssl-cert="+s.path("server.pem"), "ssl-key="+s.path("server.key"))
	case s.Kind == KindMySQL:
		settings = append(settings, "tls-version=")
	default:
		settings = append(settings, "skip-ssl")
	}
	return append(m.common(s), flags(append(settings, s.Settings...))...)
}

func (mysqld) client(s *Server, database string) (*sql.DB, error) {
	c := mysql.NewConfig()
	c.User, c.Passwd, c.Net, c.Addr, c.DBName = User, Password, "tcp", s.Address(), database
	c.MultiStatements, c.TLSConfig, c.Logger = true, "preferred", &mysql.NopLogger{}
	c.Params = map[string]string{"time_zone": "'+00:00'"}
	connector, err := mysql.NewConnector(c)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}
