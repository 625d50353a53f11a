package job

import (
	"cmp"
	"fmt"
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
			if sink.Impl != nil {
				p.judgeFlow(source, sink)
			}
		}
		p.assignTransaction(source)
	}
}

// judgeFlow weakens a sink's guarantee by that of a source that feeds it.
func (p *planner) judgeFlow(source *Source, sink *Sink) {
	from, to := source.Impl.Traits(), sink.Impl.Traits()
	if to.OneWriter != "" {
		source.Lanes = 1
	}
	clears := func(place connector.Place) bool { return place.Clears }
	if from.Remembers && !sink.DeadLetter && (to.AtEnd || slices.ContainsFunc(placesOf(sink.Impl), clears)) {
		p.problems.Add(diag.SinkConflict.Errorf("%s reads only what is new, and this sink would first remove the rows of earlier runs", source).
			At(sink.Pos).Fix("remove the save mode or load_aside, or read everything each time"))
	}
	if from.Forgets && to.AtEnd {
		p.problems.Add(diag.SinkConflict.Errorf("%s acknowledges rows as it goes, and this sink shows none before the job's end", source).
			At(sink.Pos).Fix("remove load_aside"))
	}
	if from.Overlaps {
		from.Guarantee = min(from.Guarantee, connector.AtLeastOnce)
	}
	switch {
	case to.Keyed && from.Guarantee == connector.AtLeastOnce:
		from.Guarantee = connector.Idempotent
	case from.Overlaps && !sink.DeadLetter:
		p.problems.Add(diag.RowsOverlap.Warnf("each run of %s repeats some rows, and this sink does not write by key", source).
			At(sink.Pos).Fix("give the target a key, or set cursor_lookback = 0"))
	}
	sink.Guarantee, sink.repeaters = min(sink.Guarantee, from.Guarantee), cmp.Or(sink.repeaters, from.Repeaters)
}

// Promise is the sink's guarantee in words, with its exception if it has one.
func (s *Sink) Promise() string {
	if s.repeaters == "" || s.Guarantee <= whenRepeated(s.Impl.Traits()) {
		return s.Guarantee.String()
	}
	return fmt.Sprintf("%s; from %s, %s", s.Guarantee, s.repeaters, whenRepeated(s.Impl.Traits()))
}

// whenRepeated is the most that a sink gives if rows reach it twice.
func whenRepeated(traits connector.SinkTraits) connector.Guarantee {
	if traits.Keyed {
		return connector.Idempotent
	}
	return connector.AtLeastOnce
}

// assignTransaction gives a lane's one open transaction to the sink that demands
// it, or else to the first that needs or can use it. Two could not commit as one, and
// one that is held open would block any other sink of a target that has one writer.
func (p *planner) assignTransaction(source *Source) {
	sinks := slices.DeleteFunc(slices.Clone(source.Sinks), func(s *Sink) bool { return s.Impl == nil })
	rivals := slices.DeleteFunc(slices.Clone(sinks), func(s *Sink) bool { return !s.Impl.Traits().Transactional })
	if len(rivals) == 0 {
		return
	}
	strict := func(s *Sink) bool { return s.Impl.Traits().Strict }
	needs := func(s *Sink) bool { return strict(s) || !s.Impl.Traits().Keyed }
	chosen := slices.IndexFunc(rivals, strict)
	if chosen < 0 {
		chosen = max(0, slices.IndexFunc(rivals, needs))
	}
	source.Transaction = rivals[chosen]
	cause := source.Transaction
	for _, sink := range sinks {
		if target := sink.Impl.Traits().OneWriter; target != "" && sink != cause && target == cause.Impl.Traits().OneWriter {
			source.Transaction, cause = nil, sink
			break
		}
	}
	for _, sink := range rivals {
		if sink == source.Transaction {
			continue
		}
		traits := sink.Impl.Traits()
		sink.Guarantee = min(sink.Guarantee, whenRepeated(traits))
		if sink == cause && !traits.Strict || !needs(sink) {
			continue // the other sink's warning names this one, or repeats do it no harm
		}
		problem := diag.SinkConflict.Errorf("this sink cannot be exactly once beside the one on line %d", cause.Pos.Line)
		problem.Warning = !traits.Strict
		p.problems.Add(problem.At(sink.Pos).Fix("give one of them another target or a job of its own"))
	}
}
