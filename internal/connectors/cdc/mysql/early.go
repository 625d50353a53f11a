package mysql

import (
	"context"
	"slices"

	"github.com/culvert-sync/culvert/internal/connectors/cdc"
	"github.com/culvert-sync/culvert/internal/connectors/cdc/mysql/binlog"
	"github.com/culvert-sync/culvert/internal/connectors/cdc/mysql/ddl"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// history is what the log has done to a table since a start in the past.
type history struct {
	present *cdc.Version
	// known is its definition before its first rows, if the log has created it.
	known *ddl.Table
	// settled is the place after the last statement that defined it before those rows.
	settled uint64
	hasRows bool
	later   []dated // the statements after them
}

type dated struct {
	ddl.Statement
	at binlog.Position
}

// findEarly works out what the tables were at their first rows after a start in the
// past, since the catalog only has what they are now.
func (s *server) findEarly(ctx context.Context, from binlog.Position, tables []*cdc.Version) (found []early, err error) {
	histories := map[table.ID]*history{}
	for _, v := range tables {
		histories[s.fold(v.Table.ID)] = &history{present: v}
	}
	_, err = s.scan(ctx, from, func(stream *binlog.Stream, e *binlog.Event) (bool, error) {
		if e.Kind == binlog.Map {
			m, _ := e.TableMap() // if it is damaged, following says so
			if h := histories[s.fold(table.ID{Database: string(m.Database), Name: string(m.Name)})]; h != nil {
				h.hasRows = true
			}
		} else if e.Kind == binlog.Statement && !stream.Tx.Tentative {
			statement := s.parse(e.Query)
			for _, id := range append(slices.Clone(statement.Tables), statement.NewName) {
				if h := histories[id]; h != nil && statement.Kind != ddl.Write && statement.Kind != ddl.Truncate {
					h.note(s, dated{statement, stream.Tx.Start})
				}
			}
		}
		return false, nil
	})
	for _, v := range tables {
		h, id := histories[s.fold(v.Table.ID)], s.fold(v.Table.ID)
		if err == nil && (h.settled != 0 || h.later != nil) {
			found = append(found, early{ID: id, Place: h.settled})
			found[len(found)-1].Table, err = h.first(s)
		}
	}
	return found, err
}

func (h *history) note(s *server, d dated) {
	if h.hasRows {
		h.later = append(h.later, d)
		return
	}
	var err error
	switch h.settled = d.at.Place() + 1; {
	case d.Kind == ddl.Create && d.Optional:
	case d.Kind == ddl.Create && d.Like.Name == "":
		h.known, err = d.Define(&s.Server, s.collationIn(d.Tables[0].Database))
	case d.Kind == ddl.Alter && d.NewName.Name == "" && h.known != nil:
		h.known, err = d.Apply(&s.Server, h.known)
	default:
		h.known = nil
	}
	if err != nil {
		h.known = nil
	}
}

// first returns the definition at the first rows, or nil if it is the present one.
func (h *history) first(s *server) (t *ddl.Table, err error) {
	if h.later == nil {
		return nil, nil
	}
	if h.known != nil {
		return h.traced(s), nil
	}
	t = definitionOf(h.present)
	for _, d := range slices.Backward(h.later) {
		if d.Kind == ddl.Create && d.Optional {
			continue
		}
		if d.Kind == ddl.Alter && d.NewName.Name == "" {
			if t, err = d.Undo(&s.Server, t); err == nil {
				continue
			}
		}
		return nil, diag.CapturedTableChanged.Errorf("%s was redefined at %s, after the job's start, and nothing tells what its columns were before", h.present.Table.ID, d.at).
			Fix("start after that point, or take a snapshot with startup.mode = initial")
	}
	return t, nil
}

// traced returns the known definition, with the name that each column has come to have as its Was.
func (h *history) traced(s *server) *ddl.Table {
	for i := range h.known.Columns {
		h.known.Columns[i].Was = h.known.Columns[i].Name
	}
	last := h.known
	for _, d := range h.later {
		if next, err := d.Apply(&s.Server, last); d.Kind == ddl.Alter && err == nil {
			last = next
		}
	}
	first := &ddl.Table{Columns: slices.Clone(h.known.Columns), Key: h.known.Key, Collation: h.known.Collation}
	for i, c := range first.Columns {
		first.Columns[i].Was = ""
		if at := slices.IndexFunc(last.Columns, func(later ddl.Column) bool { return later.Was == c.Name }); at >= 0 {
			first.Columns[i].Was = last.Columns[at].Name
		}
	}
	return first
}
