package client

import "time"

// Pipeline holds the checkpoints of one source's lanes.
type Pipeline struct {
	Source    string `json:"source"`
	Completed int64  `json:"completed"`
	Failed    int64  `json:"failed"`
	Restored  int64  `json:"restored"`
	// History is newest first.
	History []Checkpoint `json:"history"`
}

// CheckpointKind says why a checkpoint was taken.
type CheckpointKind string

// The kinds.
const (
	RoutineCheckpoint   CheckpointKind = "checkpoint"
	LastCheckpoint      CheckpointKind = "last" // the lane had no more to read
	SavepointCheckpoint CheckpointKind = "savepoint"
)

// Checkpoint is one checkpoint of a lane, or a savepoint of them all.
type Checkpoint struct {
	Number int64          `json:"number"` // rises within a pipeline
	Kind   CheckpointKind `json:"kind"`
	Lane   int            `json:"lane"`
	Began  time.Time      `json:"began"`
	Ended  time.Time      `json:"ended"`
	Rows   int64          `json:"rows"`  // read since the one before
	Bytes  int64          `json:"bytes"` // of the state that it stored
	// Failure is empty if it completed.
	Failure string `json:"failure,omitempty"`
}

// Savepoint is the outcome of a request for one.
type Savepoint struct {
	At      time.Time `json:"at"`
	Place   string    `json:"place,omitempty"` // of its file
	Failure *Problem  `json:"failure,omitempty"`
}

// BadRow is a row that was set aside.
type BadRow struct {
	At     time.Time `json:"at"`
	Vertex string    `json:"vertex"`
	Table  string    `json:"table"`
	Where  string    `json:"where"`
	Column string    `json:"column,omitempty"`
	Code   string    `json:"code"`
	Reason string    `json:"reason"`
	Row    string    `json:"row"` // cut short if it is long
}
