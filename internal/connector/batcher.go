package connector

import (
	"log/slog"

	"github.com/culvert-sync/culvert/internal/table"
)

// Decoder turns records into rows. The package format/message has one for each format.
type Decoder interface {
	// Decode appends the rows of one record. After an error the builder is as it was.
	Decode(record []byte, into *table.Builder) error
	// LogDoubts warns of records that passed and seem not to be what the job expects.
	LogDoubts(log *slog.Logger)
}

// Batcher gathers the records of one table into chunks, for a [Reader].
type Batcher struct {
	// Rows also takes rows that need no decoding. [Batcher.Weigh] then counts their bytes.
	Rows *table.Builder

	env     ReaderEnv
	decoder Decoder
	bad     []BadRow
	bytes   int
}

// NewBatcher returns an empty batcher. The decoder may be nil if Add is not used.
func NewBatcher(env ReaderEnv, t *table.Table, decoder Decoder) *Batcher {
	return &Batcher{Rows: table.NewBuilder(t), env: env, decoder: decoder}
}

// Add decodes a record into rows, or into a bad row. Where is called only to name a bad one.
func (b *Batcher) Add(record []byte, where func() string) {
	if err := b.decoder.Decode(record, b.Rows); err != nil {
		b.Reject(record, where(), err)
	} else {
		b.Weigh(len(record))
	}
}

// Reject notes a record as a bad row.
func (b *Batcher) Reject(record []byte, where string, err error) {
	b.bad = append(b.bad, BadRecord(b.Rows.Table, where, record, err))
	b.Weigh(len(record))
}

// Weigh counts bytes toward the size of the batch.
func (b *Batcher) Weigh(bytes int) { b.bytes += bytes }

// Len returns how many rows it holds, good or bad.
func (b *Batcher) Len() int { return b.Rows.Rows() + len(b.bad) }

// Full reports whether the batch should end here. Short records can make wide rows, so both are weighed.
func (b *Batcher) Full() bool {
	return b.Len() > 0 && (b.Len() >= b.env.BatchRows || max(b.bytes, b.Rows.Size()) >= b.env.BatchBytes)
}

// Chunk returns all that it holds, with the position after that if there is one, and is then empty.
func (b *Batcher) Chunk(position []byte) Chunk {
	chunk := Chunk{Bad: b.bad, Position: position}
	if b.bad, b.bytes = nil, 0; b.Rows.Rows() > 0 {
		chunk.Events = []table.Event{b.Rows.Finish()}
	}
	if b.decoder != nil {
		b.decoder.LogDoubts(b.env.Log)
	}
	return chunk
}
