package avro

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// Encoder writes some columns of a table. It is used by one goroutine.
type Encoder struct {
	table   *table.Table
	columns []int
	writers []scalar.Formatter
	unit    Unit
	scratch []byte
	err     error // of the value being written
}

// NewEncoder returns an encoder of batches of t.
func NewEncoder(t *table.Table, columns []int, unit Unit) *Encoder {
	e := &Encoder{table: t, columns: columns, unit: unit}
	for _, column := range columns {
		e.writers = append(e.writers, e.writer(t.Columns[column].Type))
	}
	return e
}

// Append appends one row. If Avro cannot hold it, it returns dst and a [*format.RecordError].
func (e *Encoder) Append(dst []byte, b *table.Batch, row int) ([]byte, error) {
	out := dst
	for i, column := range e.columns {
		if out = e.writers[i](out, b.Columns[column], row); e.err != nil {
			bad := &format.RecordError{Column: e.table.Columns[column].Name, Err: e.err}
			e.err = nil
			return dst, bad
		}
	}
	return out, nil
}

// writer also writes nulls.
func (e *Encoder) writer(t table.Type) scalar.Formatter {
	switch t.Kind {
	case table.Null:
		return func(dst []byte, _ arrow.Array, _ int) []byte { return dst }
	case table.Row:
		return e.record(t)
	}
	write := e.value(t)
	return func(dst []byte, a arrow.Array, i int) []byte {
		if a.IsNull(i) {
			return append(dst, nullBranch)
		}
		return write(append(dst, valueBranch), a, i)
	}
}

func (e *Encoder) record(t table.Type) scalar.Formatter {
	var fields []scalar.Formatter
	for _, f := range t.Fields {
		fields = append(fields, e.writer(f.Type))
	}
	return func(dst []byte, a arrow.Array, i int) []byte {
		if a.IsNull(i) {
			e.err = diag.UnwritableValue.Errorf("a nested row is null, which its Avro record cannot be").Fix("write json, or give the row a value in a transform")
			return dst
		}
		for n, write := range fields {
			dst = write(dst, a.(*array.Struct).Field(n), i)
		}
		return dst
	}
}

func long[V int8 | int16 | int32 | int64 | arrow.Date32](dst []byte, a arrow.Array, i int) []byte {
	return binary.AppendVarint(dst, int64(a.(interface{ Value(int) V }).Value(i)))
}

func sized[T string | []byte](dst []byte, value T) []byte {
	return append(binary.AppendVarint(dst, int64(len(value))), value...)
}

func (e *Encoder) value(t table.Type) scalar.Formatter {
	switch t.Kind {
	case table.String:
		return func(dst []byte, a arrow.Array, i int) []byte { return sized(dst, a.(*array.String).Value(i)) }
	case table.Bytes:
		return func(dst []byte, a arrow.Array, i int) []byte { return sized(dst, a.(*array.Binary).Value(i)) }
	case table.Boolean:
		return func(dst []byte, a arrow.Array, i int) []byte {
			if a.(*array.Boolean).Value(i) {
				return append(dst, 1)
			}
			return append(dst, 0)
		}
	case table.TinyInt:
		return long[int8]
	case table.SmallInt:
		return long[int16]
	case table.Int:
		return long[int32]
	case table.BigInt:
		return long[int64]
	case table.Date:
		return long[arrow.Date32]
	case table.Float:
		return func(dst []byte, a arrow.Array, i int) []byte {
			return binary.LittleEndian.AppendUint32(dst, math.Float32bits(a.(*array.Float32).Value(i)))
		}
	case table.Double:
		return func(dst []byte, a arrow.Array, i int) []byte {
			return binary.LittleEndian.AppendUint64(dst, math.Float64bits(a.(*array.Float64).Value(i)))
		}
	case table.Decimal:
		return appendDecimal
	case table.Time, table.Timestamp:
		return e.ticks(t)
	case table.Array, table.Map:
		return e.block(t)
	}
	return e.text(t)
}

func (e *Encoder) text(t table.Type) scalar.Formatter {
	spell := scalar.NewFormatter(t, scalar.Style{T: true})
	return func(dst []byte, a arrow.Array, i int) []byte {
		e.scratch = spell(e.scratch[:0], a, i)
		return sized(dst, e.scratch)
	}
}

// appendDecimal writes the fewest bytes of two's complement, high byte first.
func appendDecimal(dst []byte, a arrow.Array, i int) []byte {
	var buffer [32]byte
	raw := buffer[:0]
	if narrow, ok := a.(*array.Decimal128); ok {
		v := narrow.Value(i)
		raw = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(raw, uint64(v.HighBits())), v.LowBits())
	} else {
		words := a.(*array.Decimal256).Value(i).Array()
		for n := range words {
			raw = binary.BigEndian.AppendUint64(raw, words[len(words)-1-n])
		}
	}
	for len(raw) > 1 && raw[0] == byte(int8(raw[1])>>7) {
		raw = raw[1:]
	}
	return sized(dst, raw)
}

func (e *Encoder) ticks(t table.Type) scalar.Formatter {
	tick := int64(e.unit.of(t.Kind))
	perSecond := int64(time.Second) / tick
	return func(dst []byte, a arrow.Array, i int) []byte {
		var seconds, nanos int64
		if t.Kind == table.Time {
			nanos = int64(a.(*array.Time64).Value(i))
		} else {
			v := table.DateTimes(a)[i]
			seconds, nanos = v.Seconds, int64(v.Nanos)
		}
		switch {
		case nanos%tick != 0:
			e.err = diag.UnwritableValue.Errorf("%s has a finer fraction than its Avro type, which counts in %s", scalar.AppendText(nil, t, a, i), time.Duration(tick)).
				Fix("set avro_timestamp_unit to micros or nanos here and in what reads the messages, or cut the value in a transform")
		case max(seconds, -seconds) >= math.MaxInt64/perSecond:
			e.err = diag.UnwritableValue.Errorf("%s is out of range for its Avro type, which counts in %s", scalar.AppendText(nil, t, a, i), time.Duration(tick)).
				Fix("write json, or set a coarser avro_timestamp_unit")
		}
		return binary.AppendVarint(dst, seconds*perSecond+nanos/tick)
	}
}

// block writes an array, or a map with its keys as text.
func (e *Encoder) block(t table.Type) scalar.Formatter {
	var key scalar.Formatter
	if t.Kind == table.Map {
		key = e.text(*t.Key)
	}
	item := e.writer(*t.Elem)
	return func(dst []byte, a arrow.Array, i int) []byte {
		from, to := a.(array.ListLike).ValueOffsets(i)
		if from < to {
			dst = binary.AppendVarint(dst, to-from)
		}
		for n := int(from); n < int(to); n++ {
			if key == nil {
				dst = item(dst, table.Part(a, 0), n)
			} else {
				dst = item(key(dst, table.Part(a, 0), n), table.Part(a, 1), n)
			}
		}
		return append(dst, 0)
	}
}
