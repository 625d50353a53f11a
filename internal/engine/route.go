package engine

import (
	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/table"
)

// route passes an event on to everything downstream, and returns when all of
// them have taken it.
type route func(table.Event) error

// newRoute opens the transforms below a stream. Events end up in deliver, and the
// rows that a transform fails on in reject.
func newRoute(from *job.Stream, deliver func(*job.Sink, table.Event) error, reject func(job.Vertex, connector.BadRow) error) route {
	r := router{deliver: deliver, reject: reject, transforms: map[*job.Transform]route{}}
	return r.stream(from)
}

type router struct {
	deliver    func(*job.Sink, table.Event) error
	reject     func(job.Vertex, connector.BadRow) error
	transforms map[*job.Transform]route // each is opened once, however many paths reach it
}

func (r router) stream(s *job.Stream) route {
	routes := make([]route, len(s.Edges))
	for i, edge := range s.Edges {
		routes[i] = func(e table.Event) error { return r.deliver(edge.Sink, e) }
		if edge.Transform != nil {
			routes[i] = r.transform(edge.Transform)
		}
		if edge.As != nil {
			routes[i] = relabel(edge.As, routes[i])
		}
	}
	return func(e table.Event) error {
		if b, ok := e.(*table.Batch); ok && b.Rows == 0 {
			return nil
		}
		for _, next := range routes {
			if err := next(e); err != nil {
				return err
			}
		}
		return nil
	}
}

func (r router) transform(t *job.Transform) route {
	if r.transforms[t] == nil {
		apply := t.Impl.Open(func(row connector.BadRow) error { return r.reject(t.Vertex, row) })
		next := r.stream(t.Out)
		r.transforms[t] = func(e table.Event) error {
			var downstream error
			err := apply(e, func(out table.Event) error {
				downstream = next(out)
				return downstream
			})
			if downstream != nil {
				return downstream
			}
			return blame(t.Vertex, err)
		}
	}
	return r.transforms[t]
}

func relabel(as *table.Table, next route) route {
	var alike *table.Table // the last one that was found to have the columns of as
	changed := func(t *table.Table) error {
		return diag.SchemaChangeRefused.Errorf("the table %s changed, and it is read together with another stream", t.ID).
			Fix("give each stream a sink of its own")
	}
	return func(e table.Event) error {
		b, ok := e.(*table.Batch)
		if !ok {
			return changed(e.(*table.Change).Before)
		}
		if b.Table != alike && !b.Table.RowType().Equal(as.RowType()) {
			return changed(b.Table)
		}
		alike = b.Table
		relabelled := *b
		relabelled.Table = as
		return next(&relabelled)
	}
}
