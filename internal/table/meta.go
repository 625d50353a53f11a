package table

import "github.com/apache/arrow-go/v18/arrow"

// MetaKey names something that a source knows of a row besides its columns.
type MetaKey string

// The keys, as job files spell them. Times are milliseconds since 1970.
const (
	EventTime       MetaKey = "EventTime"       // when the source handled the row
	Delay           MetaKey = "Delay"           // EventTime minus SourceTimestamp, or -1
	SourceTimestamp MetaKey = "SourceTimestamp" // when the change was made upstream
	Partition       MetaKey = "Partition"
	BinlogFile      MetaKey = "BinlogFile"
	BinlogPos       MetaKey = "BinlogPos"
	BinlogRow       MetaKey = "BinlogRow"
	Gtid            MetaKey = "Gtid"
)

// MetaKeys lists every key.
var MetaKeys = []MetaKey{EventTime, Delay, SourceTimestamp, Partition, BinlogFile, BinlogPos, BinlogRow, Gtid}

// Type returns the type of the key's values.
func (k MetaKey) Type() Type {
	switch k {
	case Partition, BinlogFile, Gtid:
		return Of(String)
	case BinlogRow:
		return Of(Int)
	}
	return Of(BigInt)
}

// Meta holds a value for each row of a batch, by key. An absent key is all null.
type Meta map[MetaKey]arrow.Array

// mapped returns what f makes of each of its columns.
func (m Meta) mapped(f func(MetaKey, arrow.Array) arrow.Array) Meta {
	if m == nil {
		return nil
	}
	out := make(Meta, len(m))
	for key, values := range m {
		out[key] = f(key, values)
	}
	return out
}
