package connector

import "github.com/culvert-sync/culvert/internal/table"

// PerTable holds what a [Writer] has made for the present version of each table, such as
// an encoder; see [SourceTraits.Evolves]. Its zero value is empty.
type PerTable[T any] struct {
	made map[table.ID]madeFor[T]
}

type madeFor[T any] struct {
	version *table.Table
	value   T
}

// Get returns the value for t. It calls bind first if t is new, or has changed.
func (p *PerTable[T]) Get(t *table.Table, bind func(*table.Table) (T, error)) (T, error) {
	if known := p.made[t.ID]; known.version == t {
		return known.value, nil
	}
	value, err := bind(t)
	if err != nil {
		return value, err
	}
	if p.made == nil {
		p.made = map[table.ID]madeFor[T]{}
	}
	p.made[t.ID] = madeFor[T]{t, value}
	return value, nil
}
