package mysql

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// This file is what a reader of the binary log shares with the dialect, so that a
// row looks the same from a query and from the log.

// Type is a [table.Column.Native] in its parts.
type Type struct {
	Name               string
	Args               []int
	Labels             []string
	Unsigned, Zerofill bool
	Charset, Collation string
	SRID               string
}

// ParseType reads a column's Native.
func ParseType(native string) Type {
	t := parseType(native)
	return Type{t.name, t.args, t.labels, t.unsigned, t.zerofill, t.charset, t.collation, t.srid}
}

func (t Type) private() columnType {
	return columnType{t.Name, t.Args, t.Labels, t.Unsigned, t.Zerofill, t.Charset, t.Collation, t.SRID}
}

func (t Type) String() string { return t.private().String() }

// Is reports whether the type has one of these names.
func (t Type) Is(names ...string) bool { return slices.Contains(names, t.Name) }

// Arg returns the ith number in brackets, or 0.
func (t Type) Arg(i int) int { return t.private().arg(i) }

// LabelsGarbled reports whether the catalog may have put a question mark for part of a label.
func (t Type) LabelsGarbled() bool { return t.Labels != nil && !t.private().labelsKnown() }

// Mapper turns a server's types and values into Culvert's, as its URL asks.
type Mapper struct{ server *server }

// MapperOf returns the mapper of a server of this dialect.
func MapperOf(s dialect.Server) Mapper { return Mapper{s.(*server)} }

// Column describes a column as the catalog would, or reports false if its type is unknown.
func (m Mapper) Column(name string, t Type, notNull bool) (table.Column, bool) {
	var longest, all int
	for _, label := range t.Labels {
		n := utf8.RuneCountInString(label)
		longest, all = max(longest, n), all+n+1
	}
	if t.Is("set") {
		longest = max(all-1, 0)
	}
	return m.server.column(name, t.private(), int64(longest), notNull)
}

// Parser reads a column's values as a session in UTC spells them. It tells replaced
// of each that the URL's policy replaces.
func (m Mapper) Parser(c table.Column, replaced func(why string)) scalar.Parser {
	r := &dialect.Receiver{Table: &table.Table{Columns: []table.Column{c}}, Replaced: func(_ int, why string) { replaced(why) }}
	return (&conn{server: m.server}).textParser(r, 0)
}

// RoundDouble gives a DOUBLE(M,D) the value that a query gives it.
func RoundDouble(v float64, places int) float64 { return roundTo(v, places, 64) }

// Session is a connection that also answers the questions of a reader of the log.
type Session struct{ *conn }

// SessionOf returns a connection of this dialect as a session.
func SessionOf(c dialect.Conn) Session { return Session{c.(*conn)} }

// Conn returns the connection.
func (s Session) Conn() dialect.Conn { return s.conn }

// MariaDB reports which of the two the server is.
func (s Session) MariaDB() bool { return s.mariaDB }

// Literal spells a string.
func (s Session) Literal(text string) string { return s.escapes.quote(text) }

// Records runs statements, and returns the rows of all by column name. A null is empty.
func (s Session) Records(ctx context.Context, sql string) (rows []map[string]string, err error) {
	err = s.records(ctx, sql, func(r record) { rows = append(rows, r) })
	return rows, err
}

// Login is how a session got in, for another client to do the same.
type Login struct {
	Network, Address string
	User, Password   string
	TLS              *tls.Config // nil if the session is not encrypted
	Timeout          time.Duration
}

// Login returns the way to the host that this session reached.
func (s Session) Login(ctx context.Context) (Login, error) {
	login := Login{Network: s.host.network, Address: s.host.address, User: s.server.user, Password: s.server.password, Timeout: s.server.connectTimeout}
	cipher, err := s.one(ctx, "SHOW SESSION STATUS LIKE 'Ssl_cipher'")
	if err == nil && (cipher["Value"] != "" || s.server.security.mode > sslPreferred) {
		name, _, _ := net.SplitHostPort(s.host.address)
		login.TLS, err = s.server.security.Config(name)
	}
	return login, err
}

// ErrorNumber returns the server's number for an error, or 0 if it is not the server's.
func ErrorNumber(err error) uint16 { return number(err) }

// CheckZone says what would be right if a name is not one that serverTimezone takes.
func CheckZone(name string) (wanted string) { return setZone(&server{}, name) }
