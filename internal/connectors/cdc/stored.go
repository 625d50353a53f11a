package cdc

import (
	"bytes"
	"encoding/json"

	"github.com/culvert-sync/culvert/internal/connector/stored"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/split"
	"github.com/culvert-sync/culvert/internal/table"
)

// All that the source keeps in the ledger. Tables are keyed by their ids as text.
var (
	storedState       = stored.Format[state]{Name: "state", Version: 1}
	storedChunk       = stored.Format[chunkSpec]{Name: "chunk", Version: 1}
	storedChunkEnd    = stored.Format[chunkEnd]{Name: "chunk end", Version: 1}
	storedLog         = stored.Format[logSpec]{Name: "log split", Version: 1}
	storedLogPosition = stored.Format[logPosition]{Name: "log position", Version: 1}
)

// storedLogPlace reads a log position without its shapes, which may be large.
var storedLogPlace = stored.Format[struct {
	At Position `json:"at"`
}]{Name: storedLogPosition.Name, Version: storedLogPosition.Version}

const logSplit = "log"

// state is the enumerator's.
type state struct {
	// Rounds counts the snapshots of a table that were ever begun.
	Rounds int `json:"rounds,omitempty"`
	// Pending holds the snapshots whose tables have not joined the log yet.
	Pending map[string]*snapshot `json:"pending,omitempty"`
	// Left holds the tables that have left the job, as the sinks last knew them.
	Left map[string]*table.Table `json:"left,omitempty"`
}

// snapshot is how far one reading of one table has got.
type snapshot struct {
	Round      int      `json:"round"`
	Generation int64    `json:"generation"`
	Version    *Version `json:"version"`
	// Since is a view from before any of its chunks.
	Since string `json:"since,omitempty"`
	// Clear is the table as the sinks know it, until the split that empties it is added.
	Clear *table.Table `json:"clear,omitempty"`
	// Clearing is set until that split has settled.
	Clearing bool          `json:"clearing,omitempty"`
	Cutter   *split.Cutter `json:"cutter,omitempty"`
	Chunks   int           `json:"chunks,omitempty"`
	Cut      bool          `json:"cut,omitempty"`
}

// chunkSpec is a bounded split: a range of a table, or the emptying of its target.
type chunkSpec struct {
	Round      int          `json:"round"`
	Generation int64        `json:"generation"`
	Table      *table.Table `json:"table"`
	Range      split.Range  `json:"range,omitzero"`
	Clear      *table.Table `json:"clear,omitempty"`
}

// chunkEnd is the one position of a bounded split.
type chunkEnd struct {
	// View is empty if the rows are not known to hold more than the snapshot's Since.
	View string `json:"view,omitempty"`
	// Echoes is set if an earlier attempt may have left other rows of the chunk in a sink.
	Echoes bool `json:"echoes,omitempty"`
	// Unread is set if the table has lost columns of the chunk, or has left the job.
	Unread bool `json:"unread,omitempty"`
}

// logSpec is the unbounded split.
type logSpec struct {
	Tables map[string]*followed `json:"tables"`
	Until  Position             `json:"until,omitempty"`
}

// followed is a table whose changes are read.
type followed struct {
	shape
	// Generation is the run in which its snapshot was begun.
	Generation int64 `json:"generation"`
	// Key and Parts say what each part of the table had seen when it was read.
	Key   []string `json:"key,omitempty"`
	Parts []part   `json:"parts,omitempty"`
}

// part is the rows of a table after those of the part before, up to a value of its key.
type part struct {
	UpTo []split.Value `json:"up_to,omitempty"`
	View string        `json:"view"`
	// Since, if set, is an earlier view. The changes between the two are sent as echoes.
	Since string `json:"since,omitempty"`
}

// shape is what the log can change about a table.
type shape struct {
	Version *Version `json:"version"`
	// Out is the table as the sinks know it, if they were not told of some change. From
	// then names the column that fills each of its own, or is "" for one that is gone.
	Out  *table.Table `json:"out,omitempty"`
	From []string     `json:"from,omitempty"`
	// Emptied is set once a truncate has wiped out its snapshot.
	Emptied bool `json:"emptied,omitempty"`
}

func (s shape) out() *table.Table {
	if s.Out != nil {
		return s.Out
	}
	return s.Version.Table
}

// logPosition is the position of the unbounded split.
type logPosition struct {
	At Position `json:"at"`
	// Passed counts, by table, the changes of the transaction Tx that are behind it too.
	Tx     string         `json:"tx,omitempty"`
	Passed map[string]int `json:"passed,omitempty"`
	// Shapes holds those that are no longer as in the spec.
	Shapes map[string]shape `json:"shapes,omitempty"`
}

func decodeChunk(raw []byte) (chunkSpec, error) {
	spec, err := storedChunk.Decode(raw)
	if err == nil && spec.Table == nil {
		err = storedChunk.Damaged()
	}
	return spec, err
}

// decodeLog reads the unbounded split, and copies the position's shapes into the spec.
func decodeLog(rawSpec, rawPosition []byte) (logSpec, logPosition, error) {
	spec, err := storedLog.Decode(rawSpec)
	if err != nil {
		return spec, logPosition{}, err
	}
	position, err := storedLogPosition.Decode(rawPosition)
	if spec.Tables == nil {
		spec.Tables = map[string]*followed{}
	}
	for name, t := range spec.Tables {
		if now, changed := position.Shapes[name]; changed && t != nil {
			t.shape = now
		}
		if t == nil || t.Version == nil || t.Version.Table == nil || t.Out != nil && len(t.From) != len(t.Out.Columns) {
			return spec, position, storedLog.Damaged()
		}
	}
	return spec, position, err
}

// alike reports whether two values would be stored the same.
func alike[T any](a, b T) bool {
	x, errX := json.Marshal(a)
	y, errY := json.Marshal(b)
	return errX == nil && errY == nil && bytes.Equal(x, y)
}
