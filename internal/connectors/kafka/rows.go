package kafka

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/message"
	"github.com/culvert-sync/culvert/internal/table"
)

// loggedSkips is how many skipped messages a lane describes. The rest are only counted.
const loggedSkips = 100

// assembler makes chunks of a lane's messages. Its builders are empty between two calls,
// so all partitions share them.
type assembler struct {
	source  *source
	env     connector.ReaderEnv
	readers map[*subscription]*tableReader
	bad     []connector.BadRow
	skipped int64
}

// tableReader decodes the messages of one subscription.
type tableReader struct {
	builder *table.Builder
	decoder *message.Decoder     // nil for the native format
	headers bool                 // of the native format are used
	times   *table.ColumnBuilder // of the builder's rows; nil if EventTime is not used
}

func newAssembler(s *source, env connector.ReaderEnv) *assembler {
	return &assembler{source: s, env: env, readers: map[*subscription]*tableReader{}}
}

func (a *assembler) readersOf(topic string) (readers []*tableReader, err error) {
	for _, t := range a.source.takers(topic) {
		if a.readers[t] == nil {
			r := &tableReader{builder: table.NewBuilder(t.table)}
			if slices.Contains(a.source.uses[t.table.ID].Meta, table.EventTime) {
				r.times = table.NewColumnBuilder(table.EventTime.Type())
			}
			switch {
			case t.native:
				r.headers = a.source.uses == nil || a.source.uses[t.table.ID].Columns["headers"] != 0
			case t.content:
				r.decoder = message.NewContentDecoder()
			default:
				if r.decoder, err = t.format.NewDecoder(t.table); err != nil {
					return nil, err
				}
			}
			a.readers[t] = r
		}
		readers = append(readers, a.readers[t])
	}
	return readers, nil
}

// read sends the rows of a partition's records, and moves its cursor past them.
func (a *assembler) read(c *cursor, records []*kgo.Record) error {
	bytes, unsent := 0, false
	for _, record := range records {
		if unsent = true; c.bounded() && record.Offset >= c.End {
			c.at.Next = c.End
			break
		}
		c.at.Next, c.at.Epoch = record.Offset+1, record.LeaderEpoch
		if record.Attrs.IsControl() {
			continue
		}
		c.newest = record.Timestamp
		rows := 0
		for _, t := range c.tables {
			a.decode(t, record)
			rows = max(rows, t.builder.Rows())
		}
		bytes += len(record.Key) + len(record.Value)
		if rows+len(a.bad) >= a.env.BatchRows || bytes >= a.env.BatchBytes {
			if err := a.flush(c); err != nil {
				return err
			}
			bytes, unsent = 0, false
		}
	}
	if !unsent {
		return nil
	}
	return a.flush(c)
}

func (a *assembler) decode(t *tableReader, record *kgo.Record) {
	var err error
	before := t.builder.Rows()
	if t.decoder != nil {
		err = t.decoder.Decode(record.Value, t.builder)
	} else {
		err = appendNative(t.builder, record, t.headers)
	}
	if err == nil {
		t.stamp(t.builder.Rows()-before, record.Timestamp.UnixMilli())
		return
	}
	where := fmt.Sprintf("%s at offset %d", partition{record.Topic, record.Partition}, record.Offset)
	// A job that has a dead-letter sink keeps there what it skips.
	if a.source.onError == "fail" || a.env.Downstream.SetsAside {
		a.bad = append(a.bad, connector.BadRecord(t.builder.Table, where, record.Value, err))
	} else if a.skipped++; a.skipped <= loggedSkips || a.skipped%10_000 == 0 {
		diag.Log(a.env.Log, codeMessagesPassedOver.Warnf("format_error_handle_way skips %s (%d so far): %v", where, a.skipped, err))
	}
}

// stamp gives a message's time to the rows that it has just become.
func (t *tableReader) stamp(rows int, millis int64) {
	for ; t.times != nil && rows > 0; rows-- {
		if millis < 0 {
			t.times.AppendNull()
		} else {
			t.times.AppendInt64(millis)
		}
	}
}

func (a *assembler) flush(c *cursor) error {
	chunk := connector.Chunk{Bad: a.bad}
	a.bad = nil
	for _, t := range c.tables {
		if t.builder.Rows() > 0 {
			batch := t.builder.Finish()
			if t.times != nil {
				batch.Meta = table.Meta{table.EventTime: t.times.Finish()}
			}
			chunk.Events = append(chunk.Events, batch)
		}
		if t.decoder != nil {
			t.decoder.LogDoubts(a.env.Log)
		}
	}
	return c.pass(chunk)
}

func (a *assembler) reportSkipped() {
	if a.skipped > loggedSkips {
		diag.Log(a.env.Log, codeMessagesPassedOver.Warnf("format_error_handle_way skipped %d messages in lane %d", a.skipped, a.env.Lane))
	}
}
