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

// Format is the language of a job's text.
type Format string

// The formats.
const (
	HOCON Format = "hocon"
	JSON  Format = "json"
	SQL   Format = "sql"
)

// Submission asks for a job to be run.
type Submission struct {
	// ID is 0 for a new id. Submitting an id that has not ended does nothing.
	ID ID `json:"id,omitempty"`
	// Name overrides the text's job.name.
	Name      string            `json:"name,omitempty"`
	Format    Format            `json:"format,omitempty"` // HOCON if empty
	Text      string            `json:"text,omitempty"`
	Variables map[string]string `json:"variables,omitempty"`
	// Environment holds the environment variables that the text refers to.
	Environment map[string]string `json:"environment,omitempty"`
	// Includes holds the text of the files that the job includes, by their paths from
	// the job's folder, with forward slashes. If it has any, no other file exists.
	Includes map[string]string `json:"includes,omitzero"`
	// Restore resumes the job of this id from its state, which must exist. Without
	// Text, the job is as it was last submitted.
	Restore bool `json:"restore,omitempty"`
	// From starts a new job from the state of another, which must have ended.
	From ID `json:"from,omitempty"`
	// Resnapshot names captured tables that a restored job reads afresh.
	Resnapshot []string `json:"resnapshot,omitempty"`
}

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

// Live is how a running job is doing.
type Live struct {
	Sample
	// Done is the share of the input that has been read, or -1 if that is unknown.
	Done        float64 `json:"done"`
	QueuedBytes int64   `json:"queuedBytes"`
	// CheckpointAgeSeconds is the longest that any lane has gone without a checkpoint.
	CheckpointAgeSeconds float64  `json:"checkpointAgeSeconds"`
	Readers              []Reader `json:"readers"`
	// Lanes says where each runs. It is set only on a cluster.
	Lanes []Lane `json:"lanes,omitempty"`
}

// Sample is one point of a job's charts.
type Sample struct {
	At               time.Time `json:"at"`
	ReadPerSecond    float64   `json:"readPerSecond"`
	WrittenPerSecond float64   `json:"writtenPerSecond"`
	LagSeconds       float64   `json:"lagSeconds"` // the greatest of any reader
	// QueueFill is how full the queues before the sinks are, from 0 to 1. Near 1, the
	// sinks are holding the sources back.
	QueueFill float64 `json:"queueFill"`
}

// Reader is what one lane of a source that follows a log or serves agents says of itself.
type Reader struct {
	Vertex     string  `json:"vertex"`
	Phase      string  `json:"phase"`
	Position   string  `json:"position,omitempty"`
	LagSeconds float64 `json:"lagSeconds"`
	Agents     []Agent `json:"agents,omitempty"`
	// Address is the host and port where it listens, if it does.
	Address string `json:"address,omitempty"`
	// Worker is set on a cluster.
	Worker string `json:"worker,omitempty"`
}

// Agent is a sender that is connected to a source.
type Agent struct {
	ID      string    `json:"id,omitempty"` // a classic client gives neither this nor its host
	Host    string    `json:"host,omitempty"`
	Address string    `json:"address"`
	Since   time.Time `json:"since"`
}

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

// Verdict is the outcome of checking a job.
type Verdict struct {
	Valid    bool      `json:"valid"`
	Problems []Problem `json:"problems"`
	Graph    []Vertex  `json:"graph,omitempty"`
}

// Filter selects jobs.
type Filter struct {
	// States is all if empty. Here and in an [Overview], Running stands for every
	// state between Pending and the job's end.
	States []State
	// Oldest puts first the job whose state changed longest ago, instead of the newest job.
	Oldest bool
	Offset int
	Limit  int // none if 0
}

// JobList is one page of jobs.
type JobList struct {
	Jobs  []Job `json:"jobs"`
	Total int   `json:"total"` // on all pages
}

// Overview sums up a server.
type Overview struct {
	Version   string        `json:"version"`
	Jobs      map[State]int `json:"jobs"`
	Slots     int           `json:"slots"` // one runs one lane
	FreeSlots int           `json:"freeSlots"`
	// Workers is set only on a cluster, where it may be empty. The slots are then theirs.
	Workers []Worker `json:"workers,omitzero"`
}
