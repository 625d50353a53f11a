package binlog

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"math/bits"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

var errShort = errors.New("an event ends too soon")

// reader takes an event apart. Past the end it gives zeros and notes the failure.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) take(n int) []byte {
	if n < 0 || n > len(r.rest) {
		r.rest, r.failed = nil, true
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

// number reads n bytes, the lowest first.
func (r *reader) number(n int) uint64 { return littleEndian(r.take(n)) }

// packed reads the protocol's integer of varying length.
func (r *reader) packed() int {
	switch first := r.number(1); first {
	case 0xfc:
		return int(r.number(2))
	case 0xfd:
		return int(r.number(3))
	case 0xfe:
		return int(r.number(8))
	default:
		return int(first)
	}
}

func (r *reader) err() error {
	if r.failed {
		return errShort
	}
	return nil
}

func littleEndian(b []byte) (n uint64) {
	for i, c := range b {
		n |= uint64(c) << (8 * i)
	}
	return n
}

func bigEndian(b []byte) (n uint64) {
	for _, c := range b {
		n = n<<8 | uint64(c)
	}
	return n
}

func bit(bitmap []byte, i int) bool { return bitmap[i/8]&(1<<(i%8)) != 0 }

// Field is how the log stores one column.
type Field struct {
	Type     byte
	Nullable bool
	// Name and Labels are only there under binlog_row_metadata = FULL.
	Name   string
	Labels []string

	size      int // of the value, or with varies of its length
	varies    bool
	longest   int // bytes of a string
	precision int // of a decimal
	scale     int // fraction digits of a decimal or a time
}

// TableMap names the table of the rows that follow it.
type TableMap struct {
	ID             uint64
	Database, Name []byte
	// Layout is the same bytes for as long as the columns are stored the same way.
	Layout []byte
}

// TableMap reads the start of such an event.
func (e *Event) TableMap() (TableMap, error) {
	r := reader{rest: e.Body}
	m := TableMap{ID: r.number(6)}
	r.take(2)
	m.Database = r.take(int(r.number(1)))
	r.take(1)
	m.Name = r.take(int(r.number(1)))
	r.take(1)
	m.Layout = r.rest
	return m, r.err()
}

// Fields reads the layout.
func (m TableMap) Fields() ([]Field, error) {
	r := reader{rest: m.Layout}
	types := r.take(r.packed())
	meta := reader{rest: r.take(r.packed())}
	nullable := r.take((len(types) + 7) / 8)
	if r.failed {
		return nil, errShort
	}
	fields := make([]Field, len(types))
	for i, t := range types {
		fields[i] = Field{Type: t, Nullable: bit(nullable, i)}
		if err := fields[i].measure(&meta); err != nil {
			return nil, fmt.Errorf("column %d %w", i+1, err)
		}
	}
	for len(r.rest) > 0 {
		kind, part := byte(r.number(1)), reader{rest: r.take(r.packed())}
		for i := 0; i < len(fields) && len(part.rest) > 0; i++ {
			switch f := &fields[i]; {
			case kind == replication.TABLE_MAP_OPT_META_COLUMN_NAME:
				f.Name = string(part.take(part.packed()))
			case kind == replication.TABLE_MAP_OPT_META_ENUM_STR_VALUE && f.Type == gomysql.MYSQL_TYPE_ENUM,
				kind == replication.TABLE_MAP_OPT_META_SET_STR_VALUE && f.Type == gomysql.MYSQL_TYPE_SET:
				for n := part.packed(); n > 0 && !part.failed; n-- {
					f.Labels = append(f.Labels, string(part.take(part.packed())))
				}
			}
		}
	}
	return fields, errors.Join(r.err(), meta.err())
}

// MariaDB's types for columns declared COMPRESSED.
const compressedBlob, compressedVarchar = 140, 141

var fixedSizes = map[byte]int{
	gomysql.MYSQL_TYPE_TINY: 1, gomysql.MYSQL_TYPE_SHORT: 2, gomysql.MYSQL_TYPE_INT24: 3, gomysql.MYSQL_TYPE_LONG: 4,
	gomysql.MYSQL_TYPE_LONGLONG: 8, gomysql.MYSQL_TYPE_YEAR: 1, gomysql.MYSQL_TYPE_DATE: 3,
}

var timeSizes = map[byte]int{gomysql.MYSQL_TYPE_TIME2: 3, gomysql.MYSQL_TYPE_TIMESTAMP2: 4, gomysql.MYSQL_TYPE_DATETIME2: 5}

func (f *Field) measure(meta *reader) error {
	text := func(longest int) { f.varies, f.longest, f.size = true, longest, 1+min(longest/256, 1) }
	switch f.Type {
	case gomysql.MYSQL_TYPE_FLOAT, gomysql.MYSQL_TYPE_DOUBLE:
		meta.take(1)
		f.size = 4 * int(1+f.Type-gomysql.MYSQL_TYPE_FLOAT)
	case gomysql.MYSQL_TYPE_TIME2, gomysql.MYSQL_TYPE_TIMESTAMP2, gomysql.MYSQL_TYPE_DATETIME2:
		f.scale = min(int(meta.number(1)), 6)
		f.size = timeSizes[f.Type] + (f.scale+1)/2
	case gomysql.MYSQL_TYPE_NEWDECIMAL:
		f.precision = int(meta.number(1))
		f.scale = min(int(meta.number(1)), f.precision)
		f.size = decimalSize(f.precision, f.scale)
	case gomysql.MYSQL_TYPE_BIT:
		f.size = int(min(meta.number(1), 1) + meta.number(1))
	case gomysql.MYSQL_TYPE_BLOB, gomysql.MYSQL_TYPE_GEOMETRY, gomysql.MYSQL_TYPE_JSON, gomysql.MYSQL_TYPE_VECTOR, compressedBlob:
		f.varies, f.size = true, min(int(meta.number(1)), 4)
	case gomysql.MYSQL_TYPE_VARCHAR, compressedVarchar:
		text(int(meta.number(2)))
	case gomysql.MYSQL_TYPE_STRING:
		// The first byte is the real type, with two more bits of the length folded in.
		first, second := byte(meta.number(1)), int(meta.number(1))
		if first == gomysql.MYSQL_TYPE_ENUM || first == gomysql.MYSQL_TYPE_SET {
			f.Type, f.size = first, min(second, 8)
		} else {
			text(second | int(^first&0x30)<<4)
		}
	case gomysql.MYSQL_TYPE_TIME, gomysql.MYSQL_TYPE_DATETIME, gomysql.MYSQL_TYPE_TIMESTAMP:
		return errors.New("is a time in the format from before MySQL 5.6, which ALTER TABLE ... FORCE replaces")
	default:
		if f.size = fixedSizes[f.Type]; f.size == 0 {
			return fmt.Errorf("has the unknown type %d", f.Type)
		}
	}
	return nil
}

// Action is what the rows of an event do.
type Action uint8

// The actions. An update has two images for each row.
const (
	Insert Action = iota + 1
	Update
	Delete
	// PatchJSON is an update under binlog_row_value_options = PARTIAL_JSON.
	PatchJSON
)

type rowsFormat struct {
	action            Action
	extra, compressed bool
}

var rowsFormats = [256]rowsFormat{
	replication.WRITE_ROWS_EVENTv1:                      {action: Insert},
	replication.UPDATE_ROWS_EVENTv1:                     {action: Update},
	replication.DELETE_ROWS_EVENTv1:                     {action: Delete},
	replication.WRITE_ROWS_EVENTv2:                      {action: Insert, extra: true},
	replication.UPDATE_ROWS_EVENTv2:                     {action: Update, extra: true},
	replication.DELETE_ROWS_EVENTv2:                     {action: Delete, extra: true},
	replication.PARTIAL_UPDATE_ROWS_EVENT:               {action: PatchJSON, extra: true},
	replication.MARIADB_WRITE_ROWS_COMPRESSED_EVENT_V1:  {action: Insert, compressed: true},
	replication.MARIADB_UPDATE_ROWS_COMPRESSED_EVENT_V1: {action: Update, compressed: true},
	replication.MARIADB_DELETE_ROWS_COMPRESSED_EVENT_V1: {action: Delete, compressed: true},
}

// Action returns 0 unless the event holds rows.
func (e *Event) Action() Action { return rowsFormats[e.Type].action }

// TableID returns the [TableMap.ID] of an event's rows.
func (e *Event) TableID() uint64 { return littleEndian(e.Body[:min(len(e.Body), 6)]) }

// ErrPartialImage says that rows were logged without some of their columns.
var ErrPartialImage = errors.New("the rows lack columns")

// Rows reads the images of an event one by one.
type Rows struct {
	r      reader
	fields []Field
}

// Rows starts on the rows of an event, whose table has these fields.
func (e *Event) Rows(fields []Field) (Rows, error) {
	format, r := rowsFormats[e.Type], reader{rest: e.Body}
	r.take(8)
	if format.extra {
		r.take(int(r.number(2)) - 2)
	}
	if n := r.packed(); n != len(fields) || n == 0 {
		return Rows{}, fmt.Errorf("rows of %d columns follow a table of %d", n, len(fields))
	}
	whole := present(&r, len(fields))
	if format.action == Update {
		whole = present(&r, len(fields)) && whole
	}
	err := r.err()
	switch {
	case err != nil:
	case !whole:
		err = ErrPartialImage
	case format.compressed:
		r.rest, err = inflateEvent(r.rest)
	}
	return Rows{r, fields}, err
}

// present reads a bitmap of columns, and reports whether it has all n.
func present(r *reader, n int) bool {
	count := 0
	for i, b := range r.take((n + 7) / 8) {
		count += bits.OnesCount8(b << max(8*(i+1)-n, 0))
	}
	return count == n
}

// More reports whether there is another image.
func (r *Rows) More() bool { return len(r.r.rest) > 0 }

// Next fills cells, which has room for each field, with the stored values of the
// next image. A null is nil.
func (r *Rows) Next(cells [][]byte) error {
	nulls := r.r.take((len(r.fields) + 7) / 8)
	for i := 0; i < len(r.fields) && !r.r.failed; i++ {
		switch f := &r.fields[i]; {
		case bit(nulls, i):
			cells[i] = nil
		case f.varies:
			cells[i] = r.r.take(int(r.r.number(f.size)))
		default:
			cells[i] = r.r.take(f.size)
		}
	}
	return r.r.err()
}

// inflateEvent undoes MariaDB's log_bin_compress.
func inflateEvent(data []byte) ([]byte, error) {
	r := reader{rest: data}
	size := bigEndian(r.take(int(r.number(1) & 7)))
	z, err := zlib.NewReader(bytes.NewReader(r.rest))
	if err != nil {
		return nil, err
	}
	return inflate(z, size)
}

func inflate(from io.Reader, size uint64) ([]byte, error) {
	plain, err := io.ReadAll(io.LimitReader(from, int64(min(size, maxEventSize))))
	if err == nil && uint64(len(plain)) != size {
		err = errShort
	}
	return plain, err
}
