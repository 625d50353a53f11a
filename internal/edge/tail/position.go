package tail

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/culvert-sync/culvert/internal/diag"
)

const (
	positionVersion = 1
	// inputKey holds the Paths of the last run; every other key is a file's number.
	inputKey = "input"
)

// Position is a piece of a Tailer's state, to be stored by its key.
type Position struct {
	Key   string
	Value []byte // opaque and versioned; nil removes the key
}

// record is the stored state of a file.
type record struct {
	Version int   `json:"version"`
	Number  int64 `json:"number"` // a newer generation has a higher one

	Name   string   `json:"name"`   // what its events call it: the name that it was written under
	Target string   `json:"target"` // Name with its links resolved, where rotation happens
	Family string   `json:"family"` // shared by the generations of a log, which are read in order
	Path   string   `json:"path"`   // where it is now; empty if unknown
	ID     identity `json:"id"`

	cursor
	Head []byte `json:"head"` // its first bytes
	Sum  uint64 `json:"sum"`  // of the window before Offset

	Size    int64 `json:"size"`
	Written int64 `json:"written"`        // its modification time when last seen under Name, in Unix nanoseconds
	Gone    int64 `json:"gone,omitempty"` // when following it ended, in Unix seconds
}

func (r *record) key() string { return strconv.FormatInt(r.Number, 10) }

// inputRecord tells a first start, where old lines are skipped, from a later
// one, where a file without a position is new.
type inputRecord struct {
	Version int      `json:"version"`
	Paths   []string `json:"paths"`
}

func marshal[T record | inputRecord](value *T) []byte {
	data, _ := json.Marshal(value) // it holds nothing that can fail
	return data
}

// state is the decoded form of stored positions.
type state struct {
	input   inputRecord
	files   []record // by Number
	damaged []string // keys
}

func decode(stored []Position) (state, error) {
	var s state
	for _, p := range stored {
		var r record
		err := json.Unmarshal(p.Value, &r)
		switch {
		case r.Version > positionVersion:
			return s, diag.BadOption.Errorf("the stored file positions have version %d, and this agent reads version %d", r.Version, positionVersion).
				Fix("run the newer agent that wrote them, or give this one another queue.sqlite-path")
		case err == nil && p.Key == inputKey && json.Unmarshal(p.Value, &s.input) == nil:
		case err == nil && p.Key == r.key() && r.Offset >= 0 && len(r.Head) <= headSize && r.Seam <= inLongLine:
			s.files = append(s.files, r)
		default:
			s.damaged = append(s.damaged, p.Key)
		}
	}
	slices.SortFunc(s.files, func(a, b record) int { return cmp.Compare(a.Number, b.Number) })
	return s, nil
}

// FileStatus says how far a file has been read.
type FileStatus struct {
	Path   string // where the file was last seen
	Offset int64  // of the first byte that is in no event yet
	Line   int64  // lines read
	Lag    int64  // bytes after Offset
	Gone   bool   // the file is no longer at Path
}

// Status describes the files of stored positions, sorted by path. It looks at
// the files themselves, and needs no running Tailer.
func Status(stored []Position) ([]FileStatus, error) {
	s, err := decode(stored)
	var files []FileStatus
	for _, r := range s.files {
		if r.Gone != 0 {
			continue
		}
		status := FileStatus{Path: cmp.Or(r.Path, r.Name), Offset: r.Offset, Line: r.Line, Lag: max(r.Size-r.Offset, 0), Gone: true}
		if e, err := statPath(status.Path); err == nil && e.id == r.ID {
			status.Gone, status.Lag = false, e.size
			if e.size >= r.Offset {
				status.Lag -= r.Offset
			}
		}
		files = append(files, status)
	}
	slices.SortStableFunc(files, func(a, b FileStatus) int { return cmp.Compare(a.Path, b.Path) })
	return files, err
}

// save adds what has changed to b's positions.
func (t *Tailer) save(b *Batch) {
	for _, f := range t.files {
		if f.dirty {
			t.changes[f.key()], f.dirty = marshal(&f.record), false
		}
	}
	for i, p := range b.Positions {
		if value, ok := t.changes[p.Key]; ok {
			b.Positions[i].Value = value
			delete(t.changes, p.Key)
		}
	}
	for key, value := range t.changes {
		b.Positions = append(b.Positions, Position{key, value})
	}
	clear(t.changes)
}
