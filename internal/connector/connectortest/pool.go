package connectortest

import (
	"context"
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
)

// Pool is a [connector.Pool] in memory, for calling Enumerate without a job.
type Pool struct {
	connector.Pool // for the methods that only a staged source calls

	Stored []byte
	Splits []connector.Split
	// History holds how it stood after each Add.
	History []Pool
}

// State implements [connector.Pool].
func (p *Pool) State() []byte { return p.Stored }

// Previous implements [connector.Pool]. There was no job before.
func (*Pool) Previous() []byte { return nil }

// Generation implements [connector.Pool].
func (*Pool) Generation() int64 { return 1 }

// Add implements [connector.Pool].
func (p *Pool) Add(_ context.Context, state []byte, splits ...connector.Split) error {
	for _, split := range splits {
		if !slices.ContainsFunc(p.Splits, func(known connector.Split) bool { return known.ID == split.ID }) {
			p.Splits = append(p.Splits, split)
		}
	}
	p.Stored = slices.Clone(state)
	p.History = append(p.History, Pool{Stored: p.Stored, Splits: slices.Clone(p.Splits)})
	return nil
}

// Drain implements [connector.Pool]. It does not wait.
func (p *Pool) Drain(context.Context) ([]connector.Split, error) { return p.Splits, nil }
