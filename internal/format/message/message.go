// Package message turns the messages of brokers and services into rows and back.
// Unlike a file's records, each message comes whole and by itself.
//
// A connector declares [Options] with the formats that it allows, and makes a
// [Decoder] or an [Encoder] of them for each table in each lane.
package message

import (
	"slices"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/avro"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

// Format is a value of the option format.
type Format string

// The formats, as job files spell them.
const (
	JSON         Format = "json"
	Text         Format = "text"
	Avro         Format = "avro"
	CanalJSON    Format = "canal_json"
	DebeziumJSON Format = "debezium_json"
	MaxwellJSON  Format = "maxwell_json"
	OggJSON      Format = "ogg_json"
	// CompatibleDebeziumJSON only writes: the key and value that a CDC source has spelled.
	CompatibleDebeziumJSON Format = "compatible_debezium_json"
	// Native has the parts of a message as columns. That is the connector's own work,
	// so it has no decoder or encoder here.
	Native Format = "native"
)

// Readable lists the formats that have a decoder, the usual default first.
func Readable() []Format {
	return []Format{JSON, Text, Avro, CanalJSON, DebeziumJSON, MaxwellJSON, OggJSON}
}

// Writable lists the formats that have an encoder, the usual default first.
func Writable() []Format { return append(Readable(), CompatibleDebeziumJSON) }

// Changes reports whether the format's messages carry updates and deletes.
func (f Format) Changes() bool {
	return f == CanalJSON || f == DebeziumJSON || f == MaxwellJSON || f == OggJSON
}

// Meta returns what the format's encoder writes of a row besides its columns. A sink
// passes it on as a connector.MetaUser, or the times of its events are null.
func (f Format) Meta() []table.MetaKey {
	if f.Changes() && f != OggJSON {
		return []table.MetaKey{table.EventTime}
	}
	return nil
}

// Options says how messages are spelled. With only Format set it has the defaults.
type Options struct {
	Format         Format
	FieldDelimiter string         // text; a comma if empty
	Formats        scalar.Formats // json and text; a connector that has such options sets them
	AvroUnit       avro.Unit      // milliseconds if empty
	// TableFilter keeps only the debezium_json events of one table.
	TableFilter *TableFilter
	// MergeUpdates makes a [LineEncoder] write an update as one event.
	MergeUpdates bool
}

// TableFilter names a table. An empty part matches any.
type TableFilter struct{ Database, Schema, Table string }

// Declare implements [option.Declarer].
func (f *TableFilter) Declare(s *option.Set) {
	s.String(&f.Database, "database_name", "The event's `source.db`. Left out, it matches any.")
	s.String(&f.Schema, "schema_name", "The event's `source.schema`. Left out, it matches any.")
	s.String(&f.Table, "table_name", "The event's `source.table`. Left out, it matches any.")
}

// DeclareSource declares format, whose default is the first of formats, and the options
// that those formats have when read. It returns format, for [option.Option.Later].
func (o *Options) DeclareSource(s *option.Set, formats ...Format) *option.Option {
	format := o.declare(s, formats)
	if slices.Contains(formats, DebeziumJSON) {
		s.Harmless("debezium_record_include_schema", "Each event shows by itself whether it is wrapped in `payload`.")
		option.Object(s, &o.TableFilter, "debezium_record_table_filter", "For `debezium_json`: keep only the events of this table.")
	}
	return format
}

// DeclareSink is [Options.DeclareSource] for writing.
func (o *Options) DeclareSink(s *option.Set, formats ...Format) *option.Option {
	return o.declare(s, formats)
}

func (o *Options) declare(s *option.Set, formats []Format) *option.Option {
	format := option.Enum(s, &o.Format, "format", "How a message is spelled; see docs/formats.md.", formats...).Default(string(formats[0]))
	if slices.Contains(formats, Text) {
		s.String(&o.FieldDelimiter, "field_delimiter", "For `text`: what stands between fields.").Default(",")
	}
	if slices.Contains(formats, Avro) {
		option.Enum(s, &o.AvroUnit, "avro_timestamp_unit", "For `avro`: what timestamps count. Writer and reader must agree.", avro.Millis, avro.Micros, avro.Nanos).
			Default(string(avro.Millis))
	}
	return format
}

// CheckKinds warns if the format would spell the deletes of a table like its inserts.
func (o *Options) CheckKinds(s *option.Set, id table.ID) {
	if f := o.Format; f == JSON || f == Text || f == Avro {
		s.Report("format", diag.ChangesAppended.Warnf("format %s does not say which rows of %s are deletes or old images", f, id).
			Fix("write debezium_json, or add a RowKindExtractor transform"))
	}
}

// ContentTable returns the table of a source that has no schema; see [NewContentDecoder].
func ContentTable(id table.ID) *table.Table {
	return &table.Table{ID: id, Columns: []table.Column{{Name: "content", Type: table.Of(table.String)}}}
}
