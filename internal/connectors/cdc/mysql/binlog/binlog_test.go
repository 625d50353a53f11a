package binlog

import (
	"encoding/binary"
	"math"
	"strings"
	"testing"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	jdbc "github.com/culvert-sync/culvert/internal/connectors/jdbc/mysql"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// What real servers log is tested through whole jobs, in e2e.

func TestOffsetsGoOnPastFourGiB(t *testing.T) {
	s := Stream{end: math.MaxUint32 - 9}
	s.event.Type = replication.XID_EVENT
	if err := s.locate(&replication.EventHeader{LogPos: 21, EventSize: 31}, nil); err != nil || s.end != 1<<32+21 || s.event.Offset != math.MaxUint32-9 {
		t.Errorf("the event runs from %d to %d: %v", s.event.Offset, s.end, err)
	}
}

func TestDamagedAndUnknownEventsAreNotSkipped(t *testing.T) {
	s := Stream{checksummed: true}
	s.event.Type = 99
	if err := s.locate(&replication.EventHeader{}, make([]byte, 30)); err == nil {
		t.Error("a wrong checksum passed")
	}
	if err := s.interpret(&replication.EventHeader{}); err == nil {
		t.Error("an unknown event passed")
	}
	if err := s.interpret(&replication.EventHeader{Flags: replication.LOG_EVENT_IGNORABLE_F}); err != nil {
		t.Errorf("an event that may be ignored gave %v", err)
	}
}

// A table of an int, a varchar(10) and a decimal(4,2), and the row 7, "ab", -12.34.
var (
	sampleLayout = []byte{3, gomysql.MYSQL_TYPE_LONG, gomysql.MYSQL_TYPE_VARCHAR, gomysql.MYSQL_TYPE_NEWDECIMAL, 4, 10, 0, 4, 2, 0}
	sampleRows   = []byte{1, 0, 0, 0, 0, 0, 0, 0, 3, 7, 0, 7, 0, 0, 0, 2, 'a', 'b', 0x73, 0xdd}
)

func TestDecodingARowAllocatesNothing(t *testing.T) {
	fields, err := TableMap{Layout: sampleLayout}.Fields()
	if err != nil {
		t.Fatal(err)
	}
	shape := &table.Table{Columns: []table.Column{
		{Type: table.Of(table.Int), Native: "int"}, {Type: table.Of(table.String), Native: "varchar(10) character set latin1"}, {Type: table.DecimalOf(4, 2), Native: "decimal(4,2)"},
	}}
	builder, cells, decoders := table.NewBuilder(shape), make([][]byte, 3), make([]*Decoder, 3)
	for i, c := range shape.Columns {
		decoders[i], _ = NewDecoder(fields[i], c, scalar.NewParser(c.Type, scalar.Formats{}))
	}
	e := Event{Type: replication.WRITE_ROWS_EVENTv1, Body: sampleRows}
	allocations := testing.AllocsPerRun(1000, func() {
		rows, err := e.Rows(fields)
		if err == nil {
			err = rows.Next(cells)
		}
		for i := 0; i < len(cells) && err == nil; i++ {
			err = decoders[i].Append(builder.Columns[i], cells[i])
		}
		if builder.EndRow(); err != nil {
			t.Fatal(err)
		}
	})
	if got := string(scalar.AppendText(nil, shape.Columns[2].Type, builder.Finish().Columns[2], 0)); got != "-12.34" || allocations > 0 {
		t.Errorf("read %s with %v allocations a row", got, allocations)
	}
}

func FuzzRows(f *testing.F) {
	f.Add(sampleLayout, sampleRows, byte(replication.WRITE_ROWS_EVENTv1))
	f.Fuzz(func(t *testing.T, layout, body []byte, kind byte) {
		e := Event{Type: replication.EventType(kind), Body: body}
		_, _ = e.TableMap()
		_, _ = e.query()
		fields, err := TableMap{Layout: layout}.Fields()
		if err != nil {
			return
		}
		rows, err := e.Rows(fields)
		for cells := make([][]byte, len(fields)); err == nil && rows.More() && rows.Next(cells) == nil; {
			for i, field := range fields {
				for name := range strings.FieldsSeq(storedAs[field.Type]) {
					if d, err := NewDecoder(field, table.Column{Native: jdbc.Type{Name: name}.String()}, nil); err == nil && cells[i] != nil {
						d.AppendText(nil, cells[i])
					}
				}
			}
		}
	})
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte{jsonSmallObject, 1, 0, 12, 0, 11, 0, 1, 0, jsonInt16, 1, 0, 'a'})
	f.Add([]byte{jsonSmallArray, 1, 0, 7, 0, jsonSmallArray, 0, 0})
	f.Add(binary.LittleEndian.AppendUint64([]byte{jsonDouble}, math.Float64bits(1e15)))
	f.Add([]byte{jsonOpaque, gomysql.MYSQL_TYPE_NEWDECIMAL, 4, 4, 2, 0x73, 0xdd})
	f.Fuzz(func(t *testing.T, cell []byte) {
		if text, err := appendJSON(nil, cell); err == nil && len(text) == 0 {
			t.Error("a value has no text")
		}
	})
}
