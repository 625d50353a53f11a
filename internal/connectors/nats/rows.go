package nats

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/format/message"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// nativeTable has the columns that the sink's native format takes, and a message's place.
func nativeTable(id table.ID) *table.Table {
	text, number := table.Of(table.String), table.Of(table.BigInt)
	return &table.Table{ID: id, Catalog: pluginName, Columns: []table.Column{
		{Name: "subject", Type: text}, {Name: "id", Type: text}, {Name: "headers", Type: table.MapOf(text, text)},
		{Name: "data", Type: table.Of(table.Bytes)}, {Name: "sequence", Type: number}, {Name: "timestamp", Type: number},
	}}
}

// rows makes rows of messages.
type rows struct {
	*connector.Batcher
	native bool
}

func (s *source) newRows(env connector.ReaderEnv) (_ *rows, err error) {
	var decoder connector.Decoder
	switch {
	case s.messages.Format == message.Native:
	case s.schema == nil:
		decoder = message.NewContentDecoder()
	default:
		decoder, err = s.messages.NewDecoder(s.table)
	}
	return &rows{connector.NewBatcher(env, s.table, decoder), decoder == nil}, err
}

func (r *rows) add(m delivery) {
	where := func() string { return fmt.Sprintf("message %d of stream %s", m.Sequence.Stream, m.Stream) }
	switch {
	case r.native:
		if err := r.addNative(m); err != nil {
			r.Rows.DropRow()
			r.Reject(m.Data, where(), err)
		}
	case m.Data == nil: // NATS has no tombstones
		r.Add([]byte{}, where)
	default:
		r.Add(m.Data, where)
	}
}

func (r *rows) addNative(m delivery) (err error) {
	text := func(into *table.ColumnBuilder, value string) {
		if into.AppendString(value); !utf8.ValidString(value) {
			err = scalar.EncodingError([]byte(value)).Fix("have the sender write subjects and headers in UTF-8")
		}
	}
	columns := r.Rows.Columns
	text(columns[0], m.Subject)
	if id := m.Header.Get(jetstream.MsgIDHeader); id == "" {
		columns[1].AppendNull()
	} else {
		text(columns[1], id)
		m.Header.Del(jetstream.MsgIDHeader)
	}
	if len(m.Header) > 0 {
		for _, name := range slices.Sorted(maps.Keys(m.Header)) {
			text(columns[2].Child(0), name)
			text(columns[2].Child(1), strings.Join(m.Header[name], ", "))
		}
	}
	columns[2].EndNested()
	columns[3].AppendBytes(m.Data)
	columns[4].AppendInt64(int64(m.Sequence.Stream))
	columns[5].AppendInt64(m.Timestamp.UnixMilli())
	if err == nil {
		r.Rows.EndRow()
	}
	return err
}
