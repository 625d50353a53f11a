package sqlite

import (
	"context"

	"modernc.org/libc"
	"modernc.org/libc/sys/types"
	lib "modernc.org/sqlite/lib"
)

// statement is a compiled statement. Parameters and columns count from 0.
type statement struct {
	*handle
	stmt uintptr
	// arena holds the bound texts of one run, which saves an allocation for each.
	arena uintptr
	used  int
}

const (
	arenaSize = 64 << 10
	// What SQLite is to do with a bound text: use it where it is, or copy it.
	borrow, keepCopy = uintptr(0), ^uintptr(0)
)

func (s *statement) lend(use func(*statement) error) error {
	defer func() {
		lib.Xsqlite3_finalize(s.tls, s.stmt)
		libc.Xfree(s.tls, s.arena)
	}()
	return use(s)
}

func (s *statement) params() int { return int(lib.Xsqlite3_bind_parameter_count(s.tls, s.stmt)) }

func (s *statement) columns() int { return int(lib.Xsqlite3_column_count(s.tls, s.stmt)) }

// column returns a result column's name and declared type, and whether it is a
// table's column and not an expression.
func (s *statement) column(i int) (name, declared string, stored bool) {
	return libc.GoString(lib.Xsqlite3_column_name(s.tls, s.stmt, int32(i))),
		libc.GoString(lib.Xsqlite3_column_decltype(s.tls, s.stmt, int32(i))),
		lib.Xsqlite3_column_origin_name(s.tls, s.stmt, int32(i)) != 0
}

// bind holds for one run.
func (s *statement) bind(i int, v value) error {
	var code int32
	switch place := int32(i + 1); v.class {
	case integerClass:
		code = lib.Xsqlite3_bind_int64(s.tls, s.stmt, place, v.integer)
	case realClass:
		code = lib.Xsqlite3_bind_double(s.tls, s.stmt, place, v.real)
	case textClass, blobClass:
		code = s.bindBytes(place, v)
	default:
		code = lib.Xsqlite3_bind_null(s.tls, s.stmt, place)
	}
	if code != lib.SQLITE_OK {
		return &failure{code, libc.GoString(lib.Xsqlite3_errstr(s.tls, code))}
	}
	return nil
}

func (s *statement) bindBytes(place int32, v value) int32 {
	if s.arena == 0 {
		s.arena = libc.Xmalloc(s.tls, arenaSize)
	}
	at, size, mode := s.arena+uintptr(s.used), len(v.bytes), borrow
	if s.arena != 0 && s.used+size < arenaSize {
		s.used += size
	} else {
		if at, mode = libc.Xmalloc(s.tls, types.Size_t(size+1)), keepCopy; at == 0 {
			return lib.SQLITE_NOMEM
		}
		defer libc.Xfree(s.tls, at)
	}
	copy(libc.GoBytes(at, size), v.bytes)
	if v.class == blobClass {
		return lib.Xsqlite3_bind_blob64(s.tls, s.stmt, place, at, uint64(size), mode)
	}
	return lib.Xsqlite3_bind_text64(s.tls, s.stmt, place, at, uint64(size), mode, lib.SQLITE_UTF8)
}

// run runs the statement to its end, and leaves it ready to be bound again.
func (s *statement) run(ctx context.Context, row func(*statement) error) error {
	defer func() {
		lib.Xsqlite3_reset(s.tls, s.stmt)
		s.used = 0
	}()
	// Locks are taken in the first step, which can be repeated.
	code, err := s.patiently(ctx, func() int32 { return lib.Xsqlite3_step(s.tls, s.stmt) })
	for err == nil && code == lib.SQLITE_ROW {
		if row != nil {
			if err := row(s); err != nil {
				return err
			}
		}
		code = lib.Xsqlite3_step(s.tls, s.stmt)
		err = s.check(ctx, code)
	}
	return err
}

// value returns a cell of the current row. Its bytes last until the next row.
func (s *statement) value(i int) value {
	place := int32(i)
	v := value{class: class(lib.Xsqlite3_column_type(s.tls, s.stmt, place))}
	var at uintptr
	switch v.class {
	case integerClass:
		v.integer = lib.Xsqlite3_column_int64(s.tls, s.stmt, place)
	case realClass:
		v.real = lib.Xsqlite3_column_double(s.tls, s.stmt, place)
	case textClass:
		at = lib.Xsqlite3_column_text(s.tls, s.stmt, place)
	case blobClass:
		at = lib.Xsqlite3_column_blob(s.tls, s.stmt, place)
	}
	if at != 0 {
		v.bytes = libc.GoBytes(at, int(lib.Xsqlite3_column_bytes(s.tls, s.stmt, place)))
	}
	return v
}
