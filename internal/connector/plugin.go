// Package connector holds the contracts between the engine and its plugins.
//
// A plugin is planned once in each process and then opened by every lane. A lane
// is one reader with everything downstream of it, and checkpoints by itself:
//
//  1. Prepare: each [Writer] hands back a token for what it was given.
//  2. Record: one ledger transaction stores positions, tokens and counts.
//  3. Commit: the tokens are made visible.
//  4. Settle: the ledger notes that, and only then is the [Reader] told.
//
// Errors should carry a [diag.Code]. The engine retries those marked by
// [diag.Transient], and fails the job on any other.
//
// docs/connectors.md shows how to write a connector.
package connector

import (
	"context"
	"log/slog"

	"github.com/culvert-sync/culvert/internal/confine"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

// Registry lists the plugins that a job may use.
type Registry struct {
	Sources    []SourcePlugin
	Transforms []TransformPlugin
	Sinks      []SinkPlugin
}

// Plugin is a [SourcePlugin] or a [SinkPlugin].
type Plugin interface{ addTo(*Registry) }

func (p SourcePlugin) addTo(r *Registry) { r.Sources = append(r.Sources, p) }

func (p SinkPlugin) addTo(r *Registry) { r.Sinks = append(r.Sinks, p) }

// NewRegistry lists the plugins in the order given.
func NewRegistry(plugins ...Plugin) (r Registry) {
	for _, p := range plugins {
		p.addTo(&r)
	}
	return r
}

// Info introduces a plugin in `culvert plugins` and on its reference page.
type Info struct {
	Name    string // as job files spell it; matched in any case
	Summary string // one sentence
	Notes   string // Markdown: an example, then what the options do not say
}

// SourcePlugin makes sources of one kind.
type SourcePlugin struct {
	Info
	New func() SourceConfig
}

// SourceConfig is a source's options.
type SourceConfig interface {
	option.Declarer
	// Plan is called once the options have decoded without error. It changes
	// nothing outside the process. Problems with an option are best reported
	// through its [option.Set]; the result is then not used.
	Plan(ctx context.Context, env SourceEnv) (Source, error)
}

// TransformPlugin makes transforms of one kind.
type TransformPlugin struct {
	Info
	New func() TransformConfig
}

// TransformConfig is a transform's options.
type TransformConfig interface {
	option.Declarer
	// Plan is called once the options have decoded without error.
	Plan(input []*table.Table) (Transform, error)
}

// SinkPlugin makes sinks of one kind.
type SinkPlugin struct {
	Info
	// Native is set if its sinks understand [table.Column.Nominal].
	Native bool
	// Options returns an empty configuration, for the reference and for checking
	// a block whose tables are unknown.
	Options func() option.Declarer
	// Plan makes one sink for all of env.Tables. It changes nothing outside the
	// process. If an option was reported as wrong, the result is not used.
	Plan func(ctx context.Context, env SinkEnv) (Sink, error)
}

// Env is what every plugin learns of the job while it is planned.
type Env struct {
	Streaming bool
	// Periodic is set if checkpoints publish as the job runs: it is streaming, sets
	// checkpoint.interval, or has a source that [SourceTraits.Forgets], which only sinks
	// learn. Otherwise staged work is published at the end.
	Periodic bool
	// Offline is set by a plain `culvert check`: contact no other system, and
	// treat absent input as a warning. The plan will not be run.
	Offline bool
	// Lanes is the source's parallelism. For a sink it is the sum over the
	// sources that feed it.
	Lanes int
	Log   *slog.Logger
	// Secret keeps a value out of logs and errors, such as a password in a URL.
	Secret func(value string)
	// Confine is asked before any local file is touched, and for the environment.
	Confine *confine.Limits
}

// SourceEnv is the setting in which a source is planned.
type SourceEnv struct {
	Env
	// DefaultID names a table that the schema does not: the block's
	// plugin_output, or else [table.DefaultID].
	DefaultID table.ID
	// Native is set if all its rows go straight to sinks that understand
	// [table.Column.Nominal], so that it may send such columns.
	Native bool
	// RowsPerSecond is about what a read limit lets each lane read, or 0 without one.
	RowsPerSecond int
	// Named is set if the job sets job.name, which [SourceTraits.Remembers] needs.
	Named bool
}

// SinkEnv is the setting in which a sink is planned.
type SinkEnv struct {
	Env
	// Index is the sink's place in the job file, from 0.
	Index  int
	Tables []*table.Table
	// Direct is set if its rows come straight from one source.
	Direct bool
	// Amend is set if the job only adds to what an earlier one wrote, as a replay
	// of bad rows does. The sink must then replace and remove nothing.
	Amend bool
	// Evolves is set if a source that feeds it does; see [SourceTraits.Evolves].
	Evolves bool
	// Changes says which change rows of such a source can reach it, by table.
	Changes map[table.ID]Changes
	// Decode fills a configuration from the sink's block, with t's placeholders
	// in place. It reports whether the options are sound.
	Decode func(t *table.Table, into option.Declarer) bool
}

// Prober is a source or sink that can test its access to the outside, for
// `culvert check --connect`. It leaves nothing behind.
type Prober interface {
	Probe(ctx context.Context) error
}

// Guarantee says what becomes of rows when a job is killed and resumed.
type Guarantee uint8

// The guarantees, from weakest to strongest.
const (
	AtMostOnce  Guarantee = iota + 1 // rows may be lost
	AtLeastOnce                      // rows may be repeated
	Idempotent                       // rows may be repeated, but overwrite themselves by key
	ExactlyOnce
)

func (g Guarantee) String() string {
	return [...]string{"unknown", "at most once", "at least once", "at least once, idempotent by key", "exactly once"}[g]
}

// Transform changes the events of a stream inside a lane. It keeps nothing from
// one batch to the next, so it takes no part in checkpoints.
type Transform interface {
	// Tables returns the tables that come out.
	Tables() []*table.Table
	// Uses returns what it needs of its input, given what is needed of its output.
	Uses(out Uses) Uses
	// Open returns the function that one lane passes its events through. Reject takes
	// an input row that it fails on; if that returns nil, it goes on without the row.
	Open(reject func(BadRow) error) Operator
}

// Operator passes on what becomes of one event: none, one or several. The table
// of a batch has a planned id, but may have other columns; see [SourceTraits.Evolves].
type Operator func(in table.Event, emit func(table.Event) error) error

// Locator is a source or sink that can say where its tables are. The planner then
// keeps a sink from clearing the job's own input, and a job from resuming into
// other targets than it began with.
type Locator interface {
	Places() []Place
}

// Place is where one table is read or written.
type Place struct {
	Table table.ID
	// Path has no secret, and its parts are separated by slashes, so that one place
	// can hold another. A local path is absolute, with its links resolved.
	Path string
	// Found is the full path, where Path leaves a part to the server and that is known.
	Found string
	// Format is whatever else must stay the same while a sink writes there.
	Format string
	// Clears is set if a save mode deletes what is there before any row is read.
	Clears bool
}
