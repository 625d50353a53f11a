package engine

import (
	"context"
	"fmt"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
)

// Step is an action with an effect outside the process.
type Step string

// The steps of a lane.
const (
	Register    Step = "register"
	Open        Step = "open"
	Discard     Step = "discard"
	Drop        Step = "drop"
	Claim       Step = "claim"
	Write       Step = "write"
	Change      Step = "change"
	Prepare     Step = "prepare"
	Record      Step = "record"
	Commit      Step = "commit"
	Publish     Step = "publish"
	Settle      Step = "settle"
	Acknowledge Step = "acknowledge"
)

// The steps of an enumerator.
const (
	AddSplits Step = "add splits"
	Seal      Step = "seal"
)

// The steps of a job.
const (
	Initialize  Step = "initialize"
	Drain       Step = "drain"
	PublishHeld Step = "publish held"
	Finish      Step = "finish"
	Stop        Step = "stop"
)

// Point is a moment just before or just after a step.
type Point struct {
	Step  Step
	After bool
	Lane  ledger.LaneID   // for a lane's steps
	Epoch connector.Epoch // for a lane's steps
}

// Hook is called at a point. Its error counts as the step's: after the step, as
// a reply that was lost.
type Hook func(Point) error

func (e *Engine) step(ctx context.Context, p Point, do func() error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if e.Hook == nil {
		return do()
	}
	if err := e.Hook(p); err != nil {
		return err
	}
	if err := do(); err != nil {
		return err
	}
	p.After = true
	return e.Hook(p)
}

// blame says which plugin an error came from.
func blame(v job.Vertex, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", v, err)
}
