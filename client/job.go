package client

import (
	"strconv"
	"strings"
	"time"
)

// ID is a job's id. In JSON it is a string, because a number would lose its last
// digits in many readers; a number is accepted too.
type ID int64

func (id ID) String() string { return strconv.FormatInt(int64(id), 10) }

// MarshalJSON implements [encoding/json.Marshaler].
func (id ID) MarshalJSON() ([]byte, error) { return []byte(`"` + id.String() + `"`), nil }

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (id *ID) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	n, err := strconv.ParseInt(strings.Trim(string(text), `"`), 10, 64)
	*id = ID(n)
	return err
}

// State is a job's state, by SeaTunnel's names.
type State string

// The states.
const (
	Pending        State = "PENDING"   // waiting for room, or for a database that it needs to start
	Scheduled      State = "SCHEDULED" // recovering its lanes and running save modes
	Running        State = "RUNNING"
	DoingSavepoint State = "DOING_SAVEPOINT"
	Canceling      State = "CANCELING"
	Failing        State = "FAILING"
	Finished       State = "FINISHED"
	Failed         State = "FAILED"
	Canceled       State = "CANCELED"
	SavepointDone  State = "SAVEPOINT_DONE"
)

// Ended reports whether a job in this state stays so until it is restored.
func (s State) Ended() bool {
	return s == Finished || s == Failed || s == Canceled || s == SavepointDone
}

// Mode says whether a job ends by itself.
type Mode string

// The modes.
const (
	Batch     Mode = "BATCH"
	Streaming Mode = "STREAMING"
)

// Job is what the server knows of a job. It holds no secret.
type Job struct {
	ID    ID     `json:"id"`
	Name  string `json:"name"`
	State State  `json:"state"`
	Mode  Mode   `json:"mode"`
	Lanes int    `json:"lanes"`
	// Tags are those that a cluster's worker must have to run it.
	Tags map[string]string `json:"tags,omitempty"`
	// Waiting says why a job is pending, or on a cluster why a part of it cannot run.
	Waiting string `json:"waiting,omitempty"`
	// Restored is set if this run went on from an earlier one.
	Restored bool `json:"restored"`
	// Restorable is set if it has ended and a restore would carry on.
	Restorable bool      `json:"restorable"`
	Created    time.Time `json:"created"`
	Started    time.Time `json:"started,omitzero"` // of the last run
	Ended      time.Time `json:"ended,omitzero"`
	// Env is the job's env block.
	Env   map[string]string `json:"env"`
	Graph []Vertex          `json:"graph"`
	// Counts cover all runs of the job.
	Counts []Count `json:"counts"`
	// Live is set while the job runs.
	Live *Live `json:"live,omitempty"`
	// Failure is why it failed.
	Failure *Problem `json:"failure,omitempty"`
	// Savepoint is the last one asked for.
	Savepoint *Savepoint `json:"savepoint,omitempty"`
	// Pipelines, Warnings and BadRows hold the latest of each, newest first. A list
	// of jobs leaves them out.
	Pipelines []Pipeline `json:"pipelines,omitempty"`
	Warnings  []Problem  `json:"warnings,omitempty"`
	BadRows   []BadRow   `json:"badRows,omitempty"`
}

// Role is the section of the job file that a plugin stands in.
type Role string

// The roles.
const (
	Source    Role = "source"
	Transform Role = "transform"
	Sink      Role = "sink"
)

// Vertex is one plugin of a job. Sources come first, and each vertex after its inputs.
type Vertex struct {
	Name   string   `json:"name"` // Source[0]-Jdbc
	Role   Role     `json:"role"`
	Index  int      `json:"index"` // in its section, from 0
	Plugin string   `json:"plugin"`
	Inputs []string `json:"inputs"` // the names of the vertices that it reads
	Tables []string `json:"tables"`
	Lanes  int      `json:"lanes,omitempty"` // of a source
	// Guarantee and DeadLetter are a sink's.
	Guarantee  string `json:"guarantee,omitempty"`
	DeadLetter bool   `json:"deadLetter,omitempty"`
}

// Count is the rows of one table at one vertex. Bytes are those of the values in memory.
type Count struct {
	Vertex string `json:"vertex"`
	Role   Role   `json:"role"`
	Table  string `json:"table"`
	// Rows have been read or written. They fall back to the last checkpoint when a
	// lane restarts or the job ends.
	Rows  int64 `json:"rows"`
	Bytes int64 `json:"bytes"`
	// CommittedRows are behind a checkpoint and, at a sink, visible in the target.
	CommittedRows  int64 `json:"committedRows"`
	CommittedBytes int64 `json:"committedBytes"`
	// Rejected rows went to the dead-letter sink, and are not among Rows.
	Rejected int64 `json:"rejected"`
}

// Problem is an error or a warning.
type Problem struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"` // for this case
	Meaning string `json:"meaning"`       // of the code
	Remedy  string `json:"remedy"`        // for the code in general
	Warning bool   `json:"warning,omitempty"`
	// File is set only by commands that read the job from one.
	File   string    `json:"file,omitempty"`
	Line   int       `json:"line,omitempty"` // in the job's text, from 1
	Column int       `json:"column,omitempty"`
	At     time.Time `json:"at,omitzero"`
}
