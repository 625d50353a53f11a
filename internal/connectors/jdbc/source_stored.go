package jdbc

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/culvert-sync/culvert/internal/connector/stored"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/split"
	"github.com/culvert-sync/culvert/internal/diag"
)

var (
	storedSpec  = stored.Format[sourceSpec]{Name: "split", Version: 1}
	storedState = stored.Format[sourceState]{Name: "state", Version: 1}
)

// sourceSpec is a split: a range, a slice or the whole of one input.
type sourceSpec struct {
	Table  string        `json:"table"`
	Shape  string        `json:"shape"`
	Window *sourceWindow `json:"window,omitempty"`
	Range  split.Range   `json:"range,omitzero"`
	Slice  sourceSlice   `json:"slice,omitzero"`
	// Then are more small inputs, which are read whole after this one.
	Then []sourceSpec `json:"then,omitempty"`
}

// sourceSlice is a part of a table's storage.
type sourceSlice struct {
	Condition string `json:"condition"`
	Layout    string `json:"layout"`
	View      string `json:"view,omitempty"`
}

// sourceState is the enumerator's state, by table id.
type sourceState struct {
	Tables map[string]*sourceProgress `json:"tables"`
	// Cursors are what the next job goes on from, once this one has finished.
	Cursors map[string]sourceMemory `json:"cursors,omitempty"`
}

// sourceProgress is how far one input has been cut.
type sourceProgress struct {
	Shape  string        `json:"shape"`
	Window *sourceWindow `json:"window,omitempty"`
	Splits int           `json:"splits,omitempty"`
	Cutter *split.Cutter `json:"cutter,omitempty"`
	Done   bool          `json:"done,omitempty"`
}

// sourceDigest stands in for text that may hold a secret.
func sourceDigest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:8])
}

// shape changes with anything that decides which rows and columns a split gives.
func (in *sourceInput) shape() string {
	parts := []string{in.query, in.filter}
	for _, c := range in.columns {
		parts = append(parts, c.Name, c.Type.String())
	}
	if b := in.bounds; b != nil {
		parts = append(parts, "bounds", b.column.Name, b.lower, b.upper)
	}
	if in.cursor != nil {
		parts = append(parts, "cursor", in.cursor.column.Name)
	}
	return sourceDigest(parts...)
}

// storedInput returns the input that something stored was made for, if it is still the same.
func (s *source) storedInput(id, shape string) (*sourceInput, error) {
	const fix = "resume with the job file and the tables as they were, or run the job afresh"
	in := s.byID[id]
	switch {
	case in == nil:
		return nil, diag.JobChanged.Errorf("the job began to read %q, and no longer names it", id).Fix(fix)
	case in.shape() != shape:
		return nil, diag.JobChanged.Errorf("the query, filter or columns of %q differ from those that its splits were cut for", id).Fix(fix)
	}
	return in, nil
}
