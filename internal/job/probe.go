package job

import (
	"context"
	"fmt"
	"iter"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
)

// Probe tests each plugin that can test its access to the outside, and yields its
// problems, which are nil if it passed.
func (p *Plan) Probe(ctx context.Context) iter.Seq2[Vertex, []*diag.Error] {
	return func(yield func(Vertex, []*diag.Error) bool) {
		for _, source := range p.Sources {
			if prober, ok := source.Impl.(connector.Prober); ok && !yield(source.Vertex, probe(ctx, source.Vertex, prober)) {
				return
			}
		}
		for _, sink := range p.Sinks {
			if prober, ok := sink.Impl.(connector.Prober); ok && !yield(sink.Vertex, probe(ctx, sink.Vertex, prober)) {
				return
			}
		}
	}
}

func probe(ctx context.Context, v Vertex, prober connector.Prober) (problems []*diag.Error) {
	err := diag.Guard(func() error { return prober.Probe(ctx) })
	if err == nil {
		return nil
	}
	causes := []error{err}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		causes = joined.Unwrap()
	}
	for _, cause := range causes {
		problems = append(problems, diag.From(fmt.Errorf("%s: %w", v, cause), diag.PluginFailed).At(v.Pos))
	}
	return problems
}
