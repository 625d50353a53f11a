package postgres

import (
	"bytes"
	"context"
	"encoding/hex"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// Conn is what every session of this dialect can do besides, for change data capture.
type Conn interface {
	dialect.Conn
	// Query returns a few rows as text, with nulls empty.
	Query(ctx context.Context, sql string, params ...string) ([][]string, error)
	// Column maps a type, which may have been dropped since, as Describe does.
	Column(ctx context.Context, name string, oid uint32, modifier int) (table.Column, error)
	// Driver returns the driver's connection, and Failure gives a code to one of its errors.
	Driver() *pgconn.PgConn
	Failure(ctx context.Context, err error) error
}

// Replicate opens a session that can also stream a logical replication slot. It takes
// no parameters in statements. The server must be one of this dialect.
func Replicate(ctx context.Context, from dialect.Server, database string) (Conn, error) {
	s := *from.(*server)
	s.replication = true
	c, err := s.connect(ctx, database)
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (c *conn) Query(ctx context.Context, sql string, params ...string) ([][]string, error) {
	return c.query(ctx, sql, params...)
}

func (c *conn) Driver() *pgconn.PgConn { return c.pg }

func (c *conn) Failure(ctx context.Context, err error) error { return c.failure(ctx, err) }

func (c *conn) Column(ctx context.Context, name string, oid uint32, modifier int) (table.Column, error) {
	rows, err := c.query(ctx, `WITH RECURSIVE base(type, modifier) AS (SELECT $1::oid, $2::int
			UNION ALL SELECT typbasetype, typtypmod FROM base JOIN pg_type t ON t.oid = type WHERE typtype = 'd')
		SELECT type, modifier, format_type($1::oid, $2::int) FROM base JOIN pg_type t ON t.oid = type WHERE typtype <> 'd'`,
		strconv.FormatUint(uint64(oid), 10), strconv.Itoa(modifier))
	if err != nil {
		return table.Column{}, err
	}
	if len(rows) == 0 {
		return c.column(ctx, name, pgType{pgtype.TextOID, -1, "text"})
	}
	base, _ := strconv.ParseUint(rows[0][0], 10, 32)
	modifier, _ = strconv.Atoi(rows[0][1])
	return c.column(ctx, name, pgType{uint32(base), modifier, rows[0][2]})
}

// TextDecoder reads the server's text for a column's values into what Read gives for them.
func TextDecoder(c table.Column) scalar.Parser {
	general := textDecoder(c)
	switch kind := c.Type.Kind; {
	case c.Native == "money":
		var digits []byte
		return func(into *table.ColumnBuilder, text []byte) error {
			digits = digits[:0]
			if bytes.ContainsAny(text, "-(") {
				digits = append(digits, '-')
			}
			for _, b := range text {
				if '0' <= b && b <= '9' {
					digits = append(digits, b)
				}
			}
			units, err := strconv.ParseInt(string(digits), 10, 64)
			if err != nil {
				return unfit(text, c.Type)
			}
			into.AppendDecimal128(decimal128.FromI64(units))
			return nil
		}
	case kind == table.Bytes:
		var raw []byte
		return func(into *table.ColumnBuilder, text []byte) (err error) {
			if raw, err = hex.AppendDecode(raw[:0], bytes.TrimPrefix(text, []byte(`\x`))); err != nil {
				return unfit(text, c.Type)
			}
			return verbatim(into, raw)
		}
	case kind == table.Date || kind == table.Time || kind == table.Timestamp || kind == table.TimestampTZ:
		return func(into *table.ColumnBuilder, text []byte) error {
			if !appendMoment(into, kind, text) {
				return unfit(text, c.Type)
			}
			return nil
		}
	}
	return general
}

// appendMoment reads a date, a time or both in the ISO style, over the server's whole
// range: with years BC or past 9999, the infinities, and the time 24:00.
func appendMoment(into *table.ColumnBuilder, kind table.Kind, text []byte) bool {
	const day = 24 * 60 * 60
	if bytes.HasSuffix(text, []byte("infinity")) && kind != table.Time {
		sign := int32(1)
		if text[0] == '-' {
			sign = -1
		}
		if kind == table.Date {
			into.AppendInt32(sign * table.InfiniteDays)
		} else {
			into.AppendDateTime(table.DateTime{Seconds: int64(sign) * table.InfiniteSeconds})
		}
		return true
	}
	text, bc := bytes.CutSuffix(text, []byte(" BC"))
	r := fieldReader{rest: text, ok: true}
	var seconds, nanos int64
	if kind != table.Time {
		year, month, dayOfMonth := r.number(0), r.number('-'), r.number('-')
		if bc {
			year = 1 - year
		}
		seconds = time.Date(int(year), time.Month(month), int(dayOfMonth), 0, 0, 0, 0, time.UTC).Unix()
		r.skip(' ')
	}
	if kind != table.Date {
		seconds += r.number(0)*3600 + r.number(':')*60 + r.number(':')
		if r.skip('.') {
			before := len(r.rest)
			nanos = r.number(0)
			for range 9 - (before - len(r.rest)) {
				nanos *= 10
			}
		}
	}
	if kind == table.TimestampTZ {
		seconds -= r.offset()
	}
	switch {
	case !r.ok || len(r.rest) > 0:
		return false
	case kind == table.Date:
		into.AppendInt32(int32(seconds / day))
	case kind == table.Time:
		into.AppendInt64(seconds*1e9 + nanos)
	default:
		into.AppendDateTime(table.DateTime{Seconds: seconds, Nanos: int32(nanos)})
	}
	return true
}

// fieldReader reads the numbers of a date or time in turn.
type fieldReader struct {
	rest []byte
	ok   bool
}

func (r *fieldReader) skip(b byte) bool {
	if len(r.rest) == 0 || r.rest[0] != b {
		return false
	}
	r.rest = r.rest[1:]
	return true
}

// number reads up to nine digits, after a separator unless that is 0.
func (r *fieldReader) number(separator byte) (n int64) {
	r.ok = r.ok && (separator == 0 || r.skip(separator))
	i := 0
	for ; i < min(len(r.rest), 9) && r.rest[i]-'0' <= 9; i++ {
		n = n*10 + int64(r.rest[i]-'0')
	}
	r.rest, r.ok = r.rest[i:], r.ok && i > 0
	return n
}

// offset reads a zone such as +05:30, in seconds.
func (r *fieldReader) offset() int64 {
	west := r.skip('-')
	r.ok = r.ok && (west || r.skip('+'))
	seconds := r.number(0) * 3600
	for _, unit := range [...]int64{60, 1} {
		if r.skip(':') {
			seconds += r.number(0) * unit
		}
	}
	if west {
		return -seconds
	}
	return seconds
}
