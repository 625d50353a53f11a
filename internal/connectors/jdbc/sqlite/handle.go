package sqlite

import (
	"context"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/libc"
	_ "modernc.org/sqlite" // readies lib on some systems
	lib "modernc.org/sqlite/lib"
)

// handle is a connection at the level of SQLite's C API. The database/sql driver
// above it respells the text of date columns, allocates for each cell, and cannot
// stop a query between its rows.
type handle struct {
	tls      *libc.TLS
	db       uintptr
	patience time.Duration
}

// failure is an error in SQLite's own words.
type failure struct {
	code    int32 // extended
	message string
}

func (f *failure) Error() string { return f.message }

func (f *failure) primary() int32 { return f.code & 0xff }

var errNoMemory = &failure{lib.SQLITE_NOMEM, "out of memory"}

const pointerSize = 8 // or less

func (s *server) open(create bool) (*handle, error) {
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(s.path), "/")}
	if strings.HasPrefix(s.path, `\\`) {
		uri.Path = filepath.ToSlash(s.path)
	}
	if s.immutable {
		uri.RawQuery = "immutable=1"
	}
	// Even a source asks to write, since it may have to undo what a killed writer left.
	var flags int32 = lib.SQLITE_OPEN_READWRITE
	if s.readOnly {
		flags = lib.SQLITE_OPEN_READONLY
	} else if create {
		flags |= lib.SQLITE_OPEN_CREATE
	}
	name, err := libc.CString(uri.String())
	if err != nil {
		return nil, errNoMemory
	}
	h := &handle{tls: libc.NewTLS(), patience: s.patience}
	out := h.tls.Alloc(pointerSize)
	code := lib.Xsqlite3_open_v2(h.tls, name, out, flags|lib.SQLITE_OPEN_URI|lib.SQLITE_OPEN_NOMUTEX|lib.SQLITE_OPEN_EXRESCODE, 0)
	h.db = libc.AtomicLoadPUintptr(out)
	h.tls.Free(pointerSize)
	libc.Xfree(h.tls, name)
	if code != lib.SQLITE_OK {
		defer h.close()
		return nil, h.failure(code)
	}
	if s.limits != nil {
		h.confine()
	}
	return h, nil
}

// close rolls back.
func (h *handle) close() {
	lib.Xsqlite3_close_v2(h.tls, h.db)
	h.tls.Close()
}

func (h *handle) failure(code int32) *failure {
	if code == lib.SQLITE_AUTH {
		return errConfined
	}
	return &failure{code, libc.GoString(lib.Xsqlite3_errmsg(h.tls, h.db))}
}

func (h *handle) inTransaction() bool { return lib.Xsqlite3_get_autocommit(h.tls, h.db) == 0 }

// watch stops all statements once ctx ends, until the result is called.
func (h *handle) watch(ctx context.Context) (unwatch func()) {
	over, gone := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(gone)
		tls := libc.NewTLS()
		defer tls.Close()
		// SQLite forgets an interrupt that comes just before a statement starts.
		for {
			lib.Xsqlite3_interrupt(tls, h.db)
			select {
			case <-over:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	return func() {
		if close(over); !stop() {
			<-gone
		}
	}
}

// patiently repeats a call while the file is locked. SQLite's own wait cannot be cancelled.
func (h *handle) patiently(ctx context.Context, call func() int32) (int32, error) {
	for waited := time.Duration(0); ; {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		code := call()
		if code&0xff != lib.SQLITE_BUSY || code == lib.SQLITE_BUSY_SNAPSHOT || waited >= h.patience {
			return code, h.check(ctx, code)
		}
		pause := min(time.Millisecond+waited/4, 20*time.Millisecond)
		time.Sleep(pause)
		waited += pause
	}
}

func (h *handle) check(ctx context.Context, code int32) error {
	switch {
	case code == lib.SQLITE_OK || code == lib.SQLITE_ROW || code == lib.SQLITE_DONE:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return h.failure(code)
}

// each compiles the statements of a text one by one, and lends each to use.
func (h *handle) each(ctx context.Context, sql string, use func(*statement) error) error {
	if strings.ContainsRune(sql, 0) {
		return &failure{lib.SQLITE_ERROR, "the statement has a NUL character in it"}
	}
	text, err := libc.CString(sql)
	if err != nil {
		return errNoMemory
	}
	defer libc.Xfree(h.tls, text)
	out := h.tls.Alloc(2 * pointerSize)
	defer h.tls.Free(2 * pointerSize)
	defer h.watch(ctx)()
	for rest := text; rest < text+uintptr(len(sql)); rest = libc.AtomicLoadPUintptr(out + pointerSize) {
		if _, err := h.patiently(ctx, func() int32 { return lib.Xsqlite3_prepare_v2(h.tls, h.db, rest, -1, out, out+pointerSize) }); err != nil {
			return err
		}
		if s := (&statement{handle: h, stmt: libc.AtomicLoadPUintptr(out)}); s.stmt != 0 {
			if err := s.lend(use); err != nil {
				return err
			}
		}
	}
	return nil
}

// query runs statements, and calls row, unless it is nil, for each row of theirs.
func (h *handle) query(ctx context.Context, sql string, params []value, row func(*statement) error) error {
	return h.each(ctx, sql, func(s *statement) error {
		if s.params() != len(params) {
			return &failure{lib.SQLITE_RANGE, "the statement has a parameter that is given no value, or too few"}
		}
		for i, v := range params {
			if err := s.bind(i, v); err != nil {
				return err
			}
		}
		return s.run(ctx, row)
	})
}

func (h *handle) exec(ctx context.Context, sql string, params ...value) error {
	return h.query(ctx, sql, params, nil)
}

// texts returns the rows of a small query, with a null as empty text.
func (h *handle) texts(ctx context.Context, sql string, params ...string) (rows [][]string, err error) {
	values := make([]value, len(params))
	for i, p := range params {
		values[i] = textValue([]byte(p))
	}
	err = h.query(ctx, sql, values, func(s *statement) error {
		row := make([]string, s.columns())
		for i := range row {
			row[i] = string(s.value(i).appendText(nil))
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// integer returns the result of a query that gives one number, or 0 for none.
func (h *handle) integer(ctx context.Context, sql string) (n int64, err error) {
	err = h.query(ctx, sql, nil, func(s *statement) error { n = s.value(0).integer; return nil })
	return n, err
}

// changes returns how many rows the last writing statement changed, and a total
// that rises with every change.
func (h *handle) changes() (last, total int64) {
	return lib.Xsqlite3_changes64(h.tls, h.db), lib.Xsqlite3_total_changes64(h.tls, h.db)
}
