package message

import (
	"errors"
	"log/slog"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/avro"
	"github.com/culvert-sync/culvert/internal/format/change"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// Decoder reads the messages of one table. It is used by one goroutine.
type Decoder struct {
	rows rowDecoder
	fix  string // for a message that is malformed as a whole
	told *diag.Error
}

// rowDecoder is what each format has. After an error it may have left rows in the builder.
type rowDecoder interface {
	DecodeDocument(message []byte, into *table.Builder) error
	Doubt() *diag.Error
}

// NewDecoder returns a decoder that fills builders of t. It fails if the options or
// the table do not suit the format, so call it once while planning too.
func (o *Options) NewDecoder(t *table.Table) (*Decoder, error) {
	var rows rowDecoder
	var err error
	switch o.Format {
	case JSON:
		return newJSONDecoder(t, o.Formats), nil
	case Text:
		rows, err = newTextDecoder(o, t)
	case Avro:
		rows = avro.NewDecoder(t, o.AvroUnit)
	case CanalJSON, DebeziumJSON, MaxwellJSON, OggJSON:
		var only table.ID
		if f := o.TableFilter; f != nil {
			only = table.ID{Database: f.Database, Schema: f.Schema, Name: f.Table}
		}
		rows = change.NewDecoder(change.Dialect(o.Format), t, only)
	default:
		err = diag.BadOption.Errorf("messages cannot be read as %s", o.Format).Fix("choose another format")
	}
	if err != nil {
		return nil, err
	}
	return &Decoder{rows: rows}, nil
}

// NewJSONDecoder is [Options.NewDecoder] for a connector whose messages are always JSON.
func NewJSONDecoder(t *table.Table) *Decoder { return newJSONDecoder(t, scalar.Formats{}) }

func newJSONDecoder(t *table.Table, formats scalar.Formats) *Decoder {
	return &Decoder{rows: jsonl.NewDecoder(t, formats), fix: "each message must be one JSON object, or one array of a row's values; check format"}
}

// NewContentDecoder returns a decoder that gives each message's text as a row of [ContentTable].
func NewContentDecoder() *Decoder {
	return &Decoder{rows: content(scalar.NewParser(table.Of(table.String), scalar.Formats{}))}
}

// Decode appends the rows of one message: none, one or several, each with its kind.
// A nil message, which is a tombstone, has none. It keeps no reference to the message.
//
// The error is a [*format.RecordError], and into is then as it was. connector.BadRecord
// makes a bad row of it.
func (d *Decoder) Decode(message []byte, into *table.Builder) error {
	if message == nil {
		return nil
	}
	if len(message) > format.MaxRecord {
		return &format.RecordError{Length: len(message), Err: diag.RecordTooLarge.
			Errorf("the message is longer than %d MiB", format.MaxRecord>>20).Fix("have its sender divide it")}
	}
	rows := into.Rows()
	err := d.rows.DecodeDocument(message, into)
	if err == nil {
		return nil
	}
	into.Truncate(rows)
	bad, ok := errors.AsType[*format.RecordError](err)
	if !ok {
		bad = &format.RecordError{Err: err}
	}
	bad.Length = len(message)
	// The formats that files share word their fixes for files.
	if problem, ok := errors.AsType[*diag.Error](bad.Err); ok && problem.Code == diag.BadRecord && d.fix != "" {
		problem.Fix("%s", d.fix)
	}
	return bad
}

// Doubt returns a warning if the messages so far passed but seem not to be what the
// job expects, or if some that matter were passed over. After each batch, ask until it
// returns nil, and log each warning: none is returned twice.
func (d *Decoder) Doubt() *diag.Error {
	doubt := d.rows.Doubt()
	if doubt == d.told {
		return nil
	}
	d.told = doubt
	return doubt
}

// LogDoubts logs all that [Decoder.Doubt] has.
func (d *Decoder) LogDoubts(log *slog.Logger) {
	for doubt := d.Doubt(); doubt != nil; doubt = d.Doubt() {
		diag.Log(log, doubt)
	}
}

type content scalar.Parser

func (parse content) DecodeDocument(message []byte, into *table.Builder) error {
	if err := parse(into.Columns[0], message); err != nil {
		return diag.From(err, diag.BadEncoding).Fix("declare a schema and its format, or read the message as bytes")
	}
	into.EndRow()
	return nil
}

func (content) Doubt() *diag.Error { return nil }
