package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/culvert-sync/culvert/internal/connectors/cdc"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/split"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// decoder passes pgoutput's messages to the feed. It reads rows in place.
type decoder struct {
	*stream
	relations map[uint32]*relation // of the captured tables

	open  bool // inside a transaction
	quiet bool // no transaction has come since the last keepalive
	xid   uint32

	row           cdc.Row
	before, after tuple
}

func (d *decoder) init(s *stream) error {
	d.stream, d.relations = s, map[uint32]*relation{}
	for _, t := range s.feed.Tables() {
		l, err := layoutOf(t.Version)
		if err != nil {
			return err
		}
		d.relations[l.OID] = &relation{table: t, layout: l}
	}
	return nil
}

var errShort = errors.New("a message is cut short")

// The lengths of the messages that begin and end a transaction.
const beginSize, commitSize = 20, 25

func (d *decoder) decode(ctx context.Context, lsn uint64, message []byte) error {
	kind, body := pglogrepl.MessageType(message[0]), message[1:]
	switch kind {
	case pglogrepl.MessageTypeInsert, pglogrepl.MessageTypeUpdate, pglogrepl.MessageTypeDelete:
		return d.change(ctx, kind, lsn, body)
	case pglogrepl.MessageTypeBegin:
		if len(body) < beginSize {
			return unreadable(errShort)
		}
		commit, micros := binary.BigEndian.Uint64(body), int64(binary.BigEndian.Uint64(body[8:]))
		if d.until != 0 && commit >= uint64(d.until) {
			return d.reach(d.until)
		}
		d.open, d.quiet, d.xid = true, false, binary.BigEndian.Uint32(body[16:])
		d.feed.Begin(cdc.Tx{ID: strconv.FormatUint(commit, 16), Place: commit, Number: uint64(d.xid), Time: time.UnixMicro(micros + postgresEpoch)})
	case pglogrepl.MessageTypeCommit:
		if len(body) < commitSize {
			return unreadable(errShort)
		}
		d.open = false
		return d.reach(pglogrepl.LSN(binary.BigEndian.Uint64(body[9:])))
	case pglogrepl.MessageTypeRelation:
		m, err := parseRelation(body)
		if err != nil {
			return unreadable(err)
		}
		return d.announce(m)
	case pglogrepl.MessageTypeTruncate:
		return d.truncate(body)
	case pglogrepl.MessageTypeType, pglogrepl.MessageTypeOrigin:
	default:
		return unreadable(fmt.Errorf("a message is of the unknown kind %q", message[0]))
	}
	return nil
}

// parseRelation guards against the library, which panics at a message that is cut short.
func parseRelation(body []byte) (m *pglogrepl.RelationMessage, err error) {
	defer func() {
		if recover() != nil {
			err = errShort
		}
	}()
	m = new(pglogrepl.RelationMessage)
	return m, m.Decode(body)
}

// truncate goes backwards, since CASCADE lists the tables that refer to another after it.
func (d *decoder) truncate(body []byte) error {
	const header = 5 // a count and flags
	if len(body) < header || uint64(len(body)-header) != 4*uint64(binary.BigEndian.Uint32(body)) {
		return unreadable(errShort)
	}
	for at := len(body) - 4; at >= header; at -= 4 {
		if r := d.relations[binary.BigEndian.Uint32(body[at:])]; r != nil && d.feed.Wants(r.table) {
			if err := d.feed.Truncate(r.table); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *decoder) change(ctx context.Context, kind pglogrepl.MessageType, lsn uint64, body []byte) (err error) {
	if len(body) < 5 {
		return unreadable(errShort)
	}
	r := d.relations[binary.BigEndian.Uint32(body)]
	if r == nil || !d.feed.Wants(r.table) {
		return nil
	}
	if r.announced != nil {
		if err := d.reconcile(ctx, r); err != nil {
			return err
		}
	}
	d.row, body = cdc.Row{Op: cdc.Insert, Pos: int64(lsn)}, body[4:]
	if kind == pglogrepl.MessageTypeDelete || kind == pglogrepl.MessageTypeUpdate && body[0] != 'N' {
		if body, err = d.before.read(r, body); err != nil {
			return unreadable(err)
		}
		d.row.Before = &d.before
	}
	if kind != pglogrepl.MessageTypeDelete {
		if _, err = d.after.read(r, body); err != nil {
			return unreadable(err)
		}
		d.row.After = &d.after
	}
	switch kind {
	case pglogrepl.MessageTypeDelete:
		d.row.Op = cdc.Delete
	case pglogrepl.MessageTypeUpdate:
		if d.row.Op = cdc.Update; d.row.Before != nil && d.after.lacks {
			if err := d.complete(ctx, r); err != nil {
				return err
			}
		}
	}
	return d.feed.Row(r.table, &d.row)
}

// complete fills the large values that an update left out from its old image. Where that
// has only a key, the key has changed, so the target cannot keep them either: they are read
// from the table. If they are newer than this update, a later one brings them too.
func (d *decoder) complete(ctx context.Context, r *relation) error {
	t := r.table.Version.Table
	rows := split.Relation{Syntax: d.Server, From: qualified(t.ID)}
	var lacking []*cell
	rekeyed := false
	for i, c := range t.Columns {
		now, was := &d.after.cells[i], d.before.cells[i]
		if now.kind == absent && was.kind == text {
			*now = was
		}
		if now.kind == absent {
			lacking, rows.Columns = append(lacking, now), append(rows.Columns, c)
		} else if r.identity[i] {
			rekeyed = rekeyed || string(now.value) != string(was.value)
			rows = rows.And(split.Literal(quote(c.Name) + " = " + literal(now.value)))
		}
	}
	if lacking == nil || !rekeyed || r.table.Version.Identity == nil {
		return nil
	}
	var found [][]*string
	err := d.catalog.Do(ctx, d.name, func(conn dialect.Conn) (err error) {
		found, err = conn.Values(ctx, rows.Select(), rows.Columns)
		return err
	})
	// A row that is gone by now, or a table that was altered, leaves the cells unchanged.
	if len(found) != 1 {
		if diag.IsTransient(err) {
			return err
		}
		return ctx.Err()
	}
	for i, value := range found[0] {
		if *lacking[i] = (cell{kind: null}); value != nil {
			*lacking[i] = cell{text, []byte(*value)}
		}
	}
	return nil
}

func literal(value []byte) string { return "'" + strings.ReplaceAll(string(value), "'", "''") + "'" }

// The kinds of cell, as pgoutput marks them.
const (
	null   = 'n'
	absent = 'u'
	text   = 't'
)

type cell struct {
	kind  byte
	value []byte
}

// tuple is a [cdc.Image] whose values point into a message.
type tuple struct {
	cells   []cell
	parsers []scalar.Parser
	lacks   bool // some cell is absent
}

// read takes a tuple, with its tag, off the front of data.
func (t *tuple) read(r *relation, data []byte) (rest []byte, err error) {
	if len(data) < 3 {
		return nil, errShort
	}
	keyOnly, count := data[0] == 'K', int(binary.BigEndian.Uint16(data[1:]))
	if count != len(r.parsers) {
		return nil, fmt.Errorf("a row has %d values for %d columns", count, len(r.parsers))
	}
	t.cells, t.parsers, t.lacks, data = t.cells[:0], r.parsers, false, data[3:]
	for i := range count {
		if len(data) == 0 {
			return nil, errShort
		}
		c := cell{kind: data[0]}
		switch data = data[1:]; c.kind {
		case text:
			if len(data) < 4 || uint64(binary.BigEndian.Uint32(data)) > uint64(len(data)-4) {
				return nil, errShort
			}
			end := 4 + int(binary.BigEndian.Uint32(data))
			c.value, data = data[4:end], data[end:]
		case null:
			if keyOnly && !r.identity[i] {
				c.kind = absent
			}
		case absent:
			t.lacks = true
		default:
			return nil, fmt.Errorf("a value is of the unknown kind %q", c.kind)
		}
		t.cells = append(t.cells, c)
	}
	return data, nil
}

func (t *tuple) Has(column int) bool { return t.cells[column].kind != absent }

func (t *tuple) Append(column int, into *table.ColumnBuilder) error {
	c := &t.cells[column]
	if c.kind == null {
		into.AppendNull()
		return nil
	}
	return t.parsers[column](into, c.value)
}

func (t *tuple) AppendText(dst []byte, column int) []byte {
	return append(dst, t.cells[column].value...)
}
