// Package job turns a job file into a plan: plugins with decoded options, the
// graph that joins them, and every table's schema.
package job

import (
	"fmt"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// Limits of a job.
const (
	MaxPlugins = 1000
	MaxLanes   = 1024 // over all sources
)

// Plan is a checked job. Nothing in it changes while the job runs.
type Plan struct {
	Env        Env
	Sources    []*Source
	Transforms []*Transform // each after those that it reads
	Sinks      []*Sink
	// DeadLetter is the one of Sinks that takes bad rows, if any.
	DeadLetter *Sink
	// Amends is set for a replay, which adds to the output of another job. It runs
	// no save mode, its totals are not judged, and it checkpoints only at its end, so
	// that its input may be mended after a failure.
	Amends bool
	// Digest changes with anything in the resolved job but its secrets and URLs.
	Digest string
}

// Role is the section of the job file that a plugin stands in.
type Role string

// The roles.
const (
	SourceRole    Role = "source"
	TransformRole Role = "transform"
	SinkRole      Role = "sink"
)

// Vertex is what every plugin of a job has.
type Vertex struct {
	Role   Role
	Index  int    // in its section, from 0
	Plugin string // in the registry's spelling
	Pos    diag.Pos
}

// String names the vertex as SeaTunnel does: Source[0]-LocalFile.
func (v Vertex) String() string {
	return fmt.Sprintf("%s%s[%d]-%s", strings.ToUpper(string(v.Role[:1])), v.Role[1:], v.Index, v.Plugin)
}

// Stream is the output of a source or a transform.
type Stream struct {
	Name string // may be empty in a simple job
	From Vertex
	// Tables is nil if an offline plan could not learn them.
	Tables []*table.Table
	Edges  []Edge

	changes map[table.ID]connector.Changes
}

// Edge leads from a stream to a transform or to a sink.
type Edge struct {
	Transform *Transform
	Sink      *Sink
	// As is set in a union: the rows go on as rows of this table.
	As *table.Table
}

// Source is a planned source with everything that its lanes need.
type Source struct {
	Vertex
	Impl  connector.Source // nil if an offline plan could not make it
	Lanes int
	Out   *Stream
	// Sinks are those that its rows reach, in the job file's order, and then the
	// dead-letter sink.
	Sinks []*Sink
	// Transaction is the one of Sinks that may keep a transaction open across a
	// lane's record, if any.
	Transaction *Sink
}

// Sample returns the source to read for a look at the rows, which for a change
// log is its tables as they now are.
func (s *Source) Sample() connector.Source {
	if snapshotter, ok := s.Impl.(connector.Snapshotter); ok {
		return snapshotter.Snapshot()
	}
	return s.Impl
}

// Transform is a planned transform.
type Transform struct {
	Vertex
	Impl   connector.Transform
	In     []*Stream
	Tables []*table.Table // that come in
	Out    *Stream
}

// Sink is a planned sink.
type Sink struct {
	Vertex
	Impl   connector.Sink
	In     []*Stream
	Tables []*table.Table
	// Guarantee is the weakest of its own and its sources'.
	Guarantee connector.Guarantee
	// repeaters are the senders for which that may not hold; see [Sink.Promise].
	repeaters  string
	DeadLetter bool
	// Sparse is set if all the logs that feed it are; see [connector.SourceTraits.Sparse].
	Sparse bool
}

// Shape describes what stored state depends on: the mode, and which sinks each
// source reaches.
func (p *Plan) Shape() string {
	if p.DeadLetter == nil {
		return p.flow()
	}
	return p.flow() + "; bad rows -> " + p.DeadLetter.String()
}

// Fits reports whether the plan can resume from state of the given shape. It may
// add a dead-letter sink, since that is the answer to a job that failed on a row.
func (p *Plan) Fits(shape string) bool { return shape == p.Shape() || shape == p.flow() }

func (p *Plan) flow() string {
	parts := []string{string(p.Env.Mode)}
	for _, source := range p.Sources {
		var sinks []string
		for _, sink := range source.Sinks {
			if !sink.DeadLetter {
				sinks = append(sinks, sink.String())
			}
		}
		parts = append(parts, source.String()+" -> "+strings.Join(sinks, ", "))
	}
	return strings.Join(parts, "; ")
}

// SettlesAtEnd reports whether a source's lanes checkpoint only once they have ended.
func (p *Plan) SettlesAtEnd(source *Source) bool {
	return p.Amends || slices.ContainsFunc(source.Sinks, func(s *Sink) bool { return s.Impl.Traits().OneCheckpoint })
}

// Remembering lists the sources that go on from the last job of the same name.
func (p *Plan) Remembering() (sources []int) {
	for _, source := range p.Sources {
		if source.Impl.Traits().Remembers {
			sources = append(sources, source.Index)
		}
	}
	return sources
}

// reach returns the sinks downstream of a stream, in the job file's order.
func reach(from *Stream) []*Sink {
	var sinks []*Sink
	seen := map[*Stream]bool{}
	var visit func(*Stream)
	visit = func(s *Stream) {
		seen[s] = true
		for _, e := range s.Edges {
			switch {
			case e.Sink != nil:
				sinks = append(sinks, e.Sink)
			case !seen[e.Transform.Out]:
				visit(e.Transform.Out)
			}
		}
	}
	visit(from)
	slices.SortFunc(sinks, func(a, b *Sink) int { return a.Index - b.Index })
	return slices.Compact(sinks)
}
