package job

import (
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
)

// judgeSinks works out what each sink guarantees beside the others, and refuses
// those that cannot run together.
func (p *planner) judgeSinks() {
	owners := map[string]*Sink{}
	for _, sink := range p.plan.Sinks {
		if sink.Impl == nil {
			continue
		}
		traits := sink.Impl.Traits()
		sink.Guarantee = traits.Guarantee
		for _, output := range traits.Exclusive {
			if owner := owners[output]; owner != nil && owner != sink {
				p.problems.Add(diag.SinkConflict.Errorf("this sink and the one on line %d both write %s", owner.Pos.Line, output).
					At(sink.Pos).Fix("give them different names, or feed one sink from both inputs"))
			}
			owners[output] = sink
		}
	}
	for _, source := range p.plan.Sources {
		if source.Impl == nil {
			continue
		}
		for _, sink := range source.Sinks {
			sink.Guarantee = min(sink.Guarantee, source.Impl.Traits().Guarantee)
		}
		p.assignTransaction(source)
	}
}

// assignTransaction gives a lane's one open transaction to the sink that demands
// it, or else to the first that can use it. Two could not commit as one.
func (p *planner) assignTransaction(source *Source) {
	rivals := slices.DeleteFunc(slices.Clone(source.Sinks), func(s *Sink) bool { return s.Impl == nil || !s.Impl.Traits().Transactional })
	if len(rivals) == 0 {
		return
	}
	strict := func(s *Sink) bool { return s.Impl.Traits().Strict }
	source.Transaction = rivals[max(0, slices.IndexFunc(rivals, strict))]
	for _, sink := range rivals {
		if sink == source.Transaction {
			continue
		}
		sink.Guarantee = min(sink.Guarantee, connector.AtLeastOnce)
		problem := diag.SinkConflict.Errorf("this sink cannot be exactly once beside the one on line %d", source.Transaction.Pos.Line)
		problem.Warning = !strict(sink)
		p.problems.Add(problem.At(sink.Pos).Fix("move it into a job of its own"))
	}
}
