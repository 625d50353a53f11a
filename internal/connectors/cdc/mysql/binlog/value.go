package binlog

import (
	"bytes"
	"compress/flate"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/uuid"

	jdbc "github.com/culvert-sync/culvert/internal/connectors/jdbc/mysql"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// speller returns a stored value as a query in UTC would give it. It may use dst,
// which is empty, or return the cell itself.
type speller func(dst, cell []byte) ([]byte, error)

// Decoder turns the stored values of one column into those of a query.
type Decoder struct {
	direct func(into *table.ColumnBuilder, cell []byte) // nil if the way is through text
	spell  speller
	parse  scalar.Parser
	room   []byte
	binary bool
}

// Append appends a cell that is not null.
func (d *Decoder) Append(into *table.ColumnBuilder, cell []byte) error {
	if d.direct != nil {
		d.direct(into, cell)
		return nil
	}
	text, err := d.spell(d.room[:0], cell)
	if err != nil {
		return diag.BadValue.Errorf("the binlog holds a value that cannot be read: %w", err)
	}
	if len(text) > cap(d.room) && len(text) < table.BatchSize {
		d.room = make([]byte, 0, 2*len(text))
	}
	return d.parse(into, text)
}

// AppendText spells a cell that is not null, with bytes in hexadecimal.
func (d *Decoder) AppendText(dst, cell []byte) []byte {
	text, _ := d.spell(d.room[:0], cell)
	if d.binary {
		return hex.AppendEncode(dst, text)
	}
	return append(dst, text...)
}

// storedAs has the types that the log may use for each type of the catalog.
var storedAs = map[byte]string{
	gomysql.MYSQL_TYPE_TINY: "tinyint", gomysql.MYSQL_TYPE_SHORT: "smallint", gomysql.MYSQL_TYPE_INT24: "mediumint",
	gomysql.MYSQL_TYPE_LONG: "int", gomysql.MYSQL_TYPE_LONGLONG: "bigint", gomysql.MYSQL_TYPE_YEAR: "year",
	gomysql.MYSQL_TYPE_FLOAT: "float", gomysql.MYSQL_TYPE_DOUBLE: "double", gomysql.MYSQL_TYPE_NEWDECIMAL: "decimal",
	gomysql.MYSQL_TYPE_DATE: "date", gomysql.MYSQL_TYPE_TIME2: "time", gomysql.MYSQL_TYPE_DATETIME2: "datetime",
	gomysql.MYSQL_TYPE_TIMESTAMP2: "timestamp", gomysql.MYSQL_TYPE_BIT: "bit", gomysql.MYSQL_TYPE_ENUM: "enum",
	gomysql.MYSQL_TYPE_SET: "set", gomysql.MYSQL_TYPE_JSON: "json", gomysql.MYSQL_TYPE_VECTOR: "vector",
	gomysql.MYSQL_TYPE_STRING:   "char binary uuid inet4 inet6",
	gomysql.MYSQL_TYPE_VARCHAR:  "varchar varbinary vector",
	compressedVarchar:           "varchar varbinary",
	gomysql.MYSQL_TYPE_BLOB:     blobs,
	compressedBlob:              blobs,
	gomysql.MYSQL_TYPE_GEOMETRY: "geometry point linestring polygon multipoint multilinestring multipolygon geometrycollection",
}

const blobs = "tinytext text mediumtext longtext tinyblob blob mediumblob longblob json"

// Stores reports whether the field can be how a column of this type is stored.
func (f Field) Stores(t jdbc.Type) bool {
	switch {
	case !slices.Contains(strings.Fields(storedAs[f.Type]), t.Name):
		return false
	case t.Is("decimal"):
		return f.precision == t.Arg(0) && f.scale == t.Arg(1)
	case t.Is("time", "datetime", "timestamp"):
		return f.scale == t.Arg(0)
	}
	return true
}

// NewDecoder returns the decoder for a column that the field [Field.Stores].
func NewDecoder(f Field, c table.Column, parse scalar.Parser) (*Decoder, error) {
	t := jdbc.ParseType(c.Native)
	spell, err := spellerFor(f, t)
	if err != nil {
		return nil, err
	}
	if f.Type == compressedBlob || f.Type == compressedVarchar {
		spell = inflating(spell)
	}
	return &Decoder{direct: directFor(f, t, c.Type.Kind), spell: spell, parse: parse, room: make([]byte, 0, 64), binary: c.Type.Kind == table.Bytes}, nil
}

func signed(cell []byte) int64 {
	spare := 64 - 8*len(cell)
	return int64(littleEndian(cell)) << spare >> spare
}

func unsigned(cell []byte) int64 { return int64(littleEndian(cell)) }

func float(cell []byte) float32 { return math.Float32frombits(binary.LittleEndian.Uint32(cell)) }

func double(cell []byte) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(cell)) }

func year(cell []byte) int64 {
	if cell[0] == 0 {
		return 0
	}
	return 1900 + int64(cell[0])
}

// directFor returns the way for numbers, which need no text.
func directFor(f Field, t jdbc.Type, kind table.Kind) func(*table.ColumnBuilder, []byte) {
	integer := signed
	if f.Type == gomysql.MYSQL_TYPE_YEAR {
		integer = year
	} else if t.Unsigned {
		integer = unsigned
	}
	switch kind {
	case table.TinyInt:
		return func(into *table.ColumnBuilder, cell []byte) { into.AppendInt8(int8(integer(cell))) }
	case table.SmallInt:
		return func(into *table.ColumnBuilder, cell []byte) { into.AppendInt16(int16(integer(cell))) }
	case table.Int:
		return func(into *table.ColumnBuilder, cell []byte) { into.AppendInt32(int32(integer(cell))) }
	case table.BigInt:
		return func(into *table.ColumnBuilder, cell []byte) { into.AppendInt64(integer(cell)) }
	case table.Float:
		return func(into *table.ColumnBuilder, cell []byte) { into.AppendFloat32(float(cell)) }
	case table.Double:
		return func(into *table.ColumnBuilder, cell []byte) {
			v := double(cell)
			if len(t.Args) == 2 {
				v = jdbc.RoundDouble(v, t.Args[1])
			}
			into.AppendFloat64(v)
		}
	}
	return nil
}

func asItIs(_, cell []byte) ([]byte, error) { return cell, nil }

// sure is for a speller that cannot fail.
func sure(spell func(dst, cell []byte) []byte) speller {
	return func(dst, cell []byte) ([]byte, error) { return spell(dst, cell), nil }
}

func spellerFor(f Field, t jdbc.Type) (speller, error) {
	switch {
	case t.Is("year"):
		return sure(func(dst, cell []byte) []byte { return strconv.AppendInt(dst, year(cell), 10) }), nil
	case strings.HasSuffix(t.Name, "int") && f.Type != gomysql.MYSQL_TYPE_GEOMETRY:
		return sure(func(dst, cell []byte) []byte {
			if t.Unsigned {
				return strconv.AppendUint(dst, littleEndian(cell), 10)
			}
			return strconv.AppendInt(dst, signed(cell), 10)
		}), nil
	case t.Is("float"):
		return sure(func(dst, cell []byte) []byte { return strconv.AppendFloat(dst, float64(float(cell)), 'f', -1, 32) }), nil
	case t.Is("double"):
		return sure(func(dst, cell []byte) []byte { return strconv.AppendFloat(dst, double(cell), 'f', -1, 64) }), nil
	case t.Is("decimal"):
		return sure(func(dst, cell []byte) []byte { return appendDecimal(dst, cell, f.precision, f.scale) }), nil
	case t.Is("date"):
		return sure(appendDate), nil
	case t.Is("time"):
		return sure(func(dst, cell []byte) []byte { return appendTime(dst, packedTime(cell, 3), f.scale) }), nil
	case t.Is("datetime"):
		return sure(func(dst, cell []byte) []byte { return appendDateTime(dst, packedTime(cell, 5), f.scale) }), nil
	case t.Is("timestamp"):
		return sure(func(dst, cell []byte) []byte { return appendTimestamp(dst, cell, f.scale) }), nil
	case t.Is("enum", "set"):
		return labelSpeller(f, t)
	case f.Type == gomysql.MYSQL_TYPE_JSON:
		return appendJSON, nil
	case t.Is("binary"):
		return sure(func(dst, cell []byte) []byte { return padded(dst, cell, f.longest) }), nil
	case t.Is("uuid"):
		return sure(func(dst, cell []byte) []byte { return append(dst, uuid.UUID(padded(dst, cell, 16)).String()...) }), nil
	case t.Is("inet4"):
		return sure(func(dst, cell []byte) []byte { return netip.AddrFrom4([4]byte(padded(dst, cell, 4))).AppendTo(dst) }), nil
	case t.Is("inet6"):
		return sure(func(dst, cell []byte) []byte { return appendInet6(dst, [16]byte(padded(dst, cell, 16))) }), nil
	}
	return charsetSpeller(t.Charset)
}

// padded puts back the zeros that the log takes off the end of a fixed-length value.
func padded(dst, cell []byte, length int) []byte {
	return append(append(dst, cell...), make([]byte, max(length-len(cell), 0))...)
}

// appendInet6 spells an address as MariaDB does, which shortens even a single zero.
func appendInet6(dst []byte, address [16]byte) []byte {
	word := func(i int) uint64 { return bigEndian(address[2*i : 2*i+2]) }
	gap, gapLength := -1, 0
	for i, run := 0, 0; i < 8; i++ {
		if run++; word(i) != 0 {
			run = 0
		} else if run > gapLength {
			gap, gapLength = i+1-run, run
		}
	}
	for i := 0; i < 8; i++ {
		switch {
		case i == 0 && gap == 0:
			dst, i = append(dst, "::"...), gapLength-1
		case i == gap:
			dst, i = append(dst, ':'), i+gapLength-1
		case i == 6 && gap == 0 && (gapLength == 6 || gapLength == 5 && word(5) == 0xffff):
			return netip.AddrFrom4([4]byte(address[12:])).AppendTo(dst)
		default:
			if dst = strconv.AppendUint(dst, word(i), 16); i < 7 {
				dst = append(dst, ':')
			}
		}
	}
	return dst
}

func labelSpeller(f Field, t jdbc.Type) (speller, error) {
	labels := t.Labels
	if f.Labels != nil {
		recode, err := charsetSpeller(t.Charset)
		labels = make([]string, len(f.Labels))
		for i := 0; i < len(labels) && err == nil; i++ {
			var label []byte
			label, err = recode(nil, []byte(f.Labels[i]))
			labels[i] = string(label)
		}
		if err != nil {
			return nil, err
		}
	}
	isSet := t.Is("set")
	return func(dst, cell []byte) ([]byte, error) {
		switch n := littleEndian(cell); {
		case n == 0:
		case isSet && n>>len(labels) != 0, !isSet && n > uint64(len(labels)):
			return strconv.AppendUint(dst, n, 10), fmt.Errorf("%s has no label for %d", t, n)
		case isSet:
			for i, label := range labels {
				if n&(1<<i) == 0 {
					continue
				}
				if len(dst) > 0 {
					dst = append(dst, ',')
				}
				dst = append(dst, label...)
			}
		default:
			dst = append(dst, labels[n-1]...)
		}
		return dst, nil
	}, nil
}

// inflating reads a column that MariaDB compresses. Its first byte has the method,
// whether zlib's wrapper is left out, and how many bytes the length takes.
func inflating(spell speller) speller {
	return func(dst, cell []byte) ([]byte, error) {
		r := reader{rest: cell}
		header := r.number(1)
		if header == 0 {
			return spell(dst, r.rest)
		}
		size := bigEndian(r.take(int(header & 7)))
		var z io.Reader
		var err error
		if header&8 != 0 {
			z = flate.NewReader(bytes.NewReader(r.rest))
		} else if z, err = zlib.NewReader(bytes.NewReader(r.rest)); err != nil {
			return nil, err
		}
		plain, err := inflate(z, size)
		if err != nil {
			return nil, err
		}
		return spell(dst, plain)
	}
}
