package mysql

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"sync"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/culvert-sync/culvert/internal/connectors/cdc"
	"github.com/culvert-sync/culvert/internal/connectors/cdc/mysql/binlog"
	jdbc "github.com/culvert-sync/culvert/internal/connectors/jdbc/mysql"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// followed is a captured table, with the means to read its rows.
type followed struct {
	*cdc.Captured
	id     table.ID // folded
	layout []byte
	fields []binlog.Field
	// decodes is the version that the images' decoders are for, in this layout.
	decodes       *cdc.Version
	before, after image
}

// image is a [cdc.Image].
type image struct {
	cells    [][]byte
	decoders []*binlog.Decoder
}

func (*image) Has(int) bool { return true }

func (m *image) Append(column int, into *table.ColumnBuilder) error {
	if m.cells[column] == nil {
		into.AppendNull()
		return nil
	}
	return m.decoders[column].Append(into, m.cells[column])
}

func (m *image) AppendText(dst []byte, column int) []byte {
	if m.cells[column] == nil {
		return dst
	}
	return m.decoders[column].AppendText(dst, m.cells[column])
}

func (f *follower) index() {
	f.tables, f.byName = map[table.ID]*followed{}, map[string]map[string]*followed{}
	for _, c := range f.feed.Tables() {
		t := &followed{Captured: c, id: f.server.fold(c.Version.Table.ID)}
		if f.byName[t.id.Database] == nil {
			f.byName[t.id.Database] = map[string]*followed{}
		}
		f.tables[t.id], f.byName[t.id.Database][t.id.Name] = t, t
	}
}

// named returns the captured table of a map, or nil.
func (f *follower) named(m binlog.TableMap) *followed {
	if f.server.foldsNames {
		return f.byName[string(bytes.ToLower(m.Database))][string(bytes.ToLower(m.Name))]
	}
	return f.byName[string(m.Database)][string(m.Name)]
}

func (f *follower) errEvent(e *binlog.Event, of *followed, err error) *diag.Error {
	at := fmt.Sprintf("%s:%d", f.stream.At.File, e.Offset)
	if of == nil {
		return diag.ChangeUnreadable.Errorf("cannot read the event at %s: %w", at, err)
	}
	return diag.ChangeUnreadable.Errorf("cannot read the rows of %s at %s: %w", of.id, at, err).Fix("resume the job with --resnapshot %s", of.Version.Table.ID)
}

// takeRows takes a table's map or its rows, which are in this file, and ignores other events.
func (f *follower) takeRows(e *binlog.Event, file string) error {
	switch e.Kind {
	case binlog.Map:
		m, err := e.TableMap()
		if err != nil {
			return f.errEvent(e, nil, err)
		}
		t := f.named(m)
		if f.mapped[m.ID] = t; t != nil && !bytes.Equal(t.layout, m.Layout) {
			t.layout, t.fields, t.decodes = bytes.Clone(m.Layout), nil, nil
		}
	case binlog.Changes:
		t, known := f.mapped[e.TableID()]
		if !known && len(f.mapped) == 0 {
			return f.errEvent(e, nil, errors.New("nothing says which table its rows are of"))
		}
		if t != nil {
			return f.changes(e, t, file)
		}
	}
	return nil
}

var operations = [...]cdc.Op{binlog.Insert: cdc.Insert, binlog.Update: cdc.Update, binlog.Delete: cdc.Delete}

func (f *follower) changes(e *binlog.Event, t *followed, file string) error {
	rows, err := t.rows(e)
	if err != nil {
		return f.refuse(e, t, err)
	}
	op := operations[e.Action()]
	f.row = cdc.Row{Op: op, File: file, Pos: int64(e.Offset)}
	if op != cdc.Insert {
		f.row.Before = &t.before
	}
	if op != cdc.Delete {
		f.row.After = &t.after
	}
	for ; rows.More(); f.row.Index++ {
		if op != cdc.Insert {
			err = rows.Next(t.before.cells)
		}
		if op != cdc.Delete && err == nil {
			err = rows.Next(t.after.cells)
		}
		if err != nil {
			return f.errEvent(e, t, err)
		}
		if !f.feed.Wants(t.Captured) {
			continue
		}
		if t.decodes != t.Version {
			if err := f.enter(t); err != nil {
				return err
			}
			if err := f.makeDecoders(t); err != nil {
				return f.errEvent(e, t, err)
			}
		}
		f.rows++
		if err := f.feed.Row(t.Captured, &f.row); err != nil {
			return err
		}
	}
	return nil
}

var errPartialJSON = errors.New("the rows hold parts of JSON values")

func (t *followed) rows(e *binlog.Event) (_ binlog.Rows, err error) {
	if e.Action() == binlog.PatchJSON {
		return binlog.Rows{}, errPartialJSON
	}
	if t.fields == nil {
		if t.fields, err = (binlog.TableMap{Layout: t.layout}).Fields(); err != nil {
			return binlog.Rows{}, err
		}
		t.before.cells, t.after.cells = make([][]byte, len(t.fields)), make([][]byte, len(t.fields))
	}
	return e.Rows(t.fields)
}

// refuse stops at rows that cannot be read, unless a snapshot has them already.
func (f *follower) refuse(e *binlog.Event, t *followed, err error) error {
	if !f.feed.Wants(t.Captured) {
		return nil
	}
	setting, value := "binlog_row_image", "FULL"
	if errors.Is(err, errPartialJSON) {
		setting, value = "binlog_row_value_options", ""
	} else if !errors.Is(err, binlog.ErrPartialImage) {
		return f.errEvent(e, t, err)
	}
	return diag.CellsNotLogged.Errorf("%s was changed at %s by a session with another %s, so %w", t.id, f.stream.Tx.Start, setting, err).
		Fix("have all sessions use %s = '%s', and resume the job with --resnapshot %s", setting, value, t.Version.Table.ID)
}

// makeDecoders also checks that the log stores the columns that the version has.
func (f *follower) makeDecoders(t *followed) (err error) {
	const unlogged = "it was altered without that being logged, or while the job was starting"
	columns, fields := t.Version.Table.Columns, t.fields
	// MariaDB keeps an unseen hash for each unique key that is too long for an index.
	for f.server.MariaDB && len(fields) > len(columns) && isHash(fields[len(fields)-1]) {
		fields = fields[:len(fields)-1]
	}
	if len(fields) != len(columns) {
		return fmt.Errorf("they have %d columns, and the table is known to have %d; %s", len(fields), len(columns), unlogged)
	}
	decoders := make([]*binlog.Decoder, len(columns))
	for i, c := range columns {
		if field := fields[i]; !field.Stores(jdbc.ParseType(c.Native)) || field.Name != "" && !strings.EqualFold(field.Name, c.Name) {
			return fmt.Errorf("their column %d is not %s %s; %s", i+1, c.Name, c.Native, unlogged)
		}
		var once sync.Once
		replaced := func(why string) {
			once.Do(func() { diag.Log(f.log, diag.ValuesReplaced.Warnf("in column %s of %s, %s", c.Name, t.id, why)) })
		}
		if decoders[i], err = binlog.NewDecoder(fields[i], c, f.d.mapper.Parser(c, replaced)); err != nil {
			return fmt.Errorf("column %s: %w", c.Name, err)
		}
	}
	t.decodes, t.before.decoders, t.after.decoders = t.Version, decoders, decoders
	return nil
}

func isHash(f binlog.Field) bool {
	return f.Type == gomysql.MYSQL_TYPE_LONGLONG && (f.Name == "" || strings.HasPrefix(f.Name, "DB_ROW_HASH_"))
}
