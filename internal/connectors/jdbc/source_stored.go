package jdbc

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/split"
	"github.com/culvert-sync/culvert/internal/diag"
)

// sourceVersion is the version of all that the source keeps in the ledger.
const sourceVersion = 1

// sourceSpec is a split: a range, a slice or the whole of one input.
type sourceSpec struct {
	Table  string        `json:"table"`
	Shape  string        `json:"shape"`
	Window *sourceWindow `json:"window,omitempty"`
	Range  split.Range   `json:"range,omitzero"`
	Slice  sourceSlice   `json:"slice,omitzero"`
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

type sourceEnvelope[T any] struct {
	Version int `json:"v"`
	Data    T   `json:"data"`
}

func sourceEncode[T any](data T) []byte {
	out, err := json.Marshal(sourceEnvelope[T]{sourceVersion, data})
	if err != nil {
		panic(err) // the stored types hold only text and integers
	}
	return out
}

// sourceDecode reads what sourceEncode wrote. No bytes give the zero value.
func sourceDecode[T any](what string, raw []byte) (T, error) {
	var stored sourceEnvelope[T]
	if len(raw) == 0 {
		return stored.Data, nil
	}
	switch err := json.Unmarshal(raw, &stored); {
	case stored.Version > sourceVersion:
		return stored.Data, diag.SourceStateUnreadable.Errorf("the stored %s has version %d, and this Culvert reads up to %d", what, stored.Version, sourceVersion).
			Fix("run the job with the newer Culvert that wrote it")
	case err != nil || stored.Version < 1:
		return stored.Data, sourceDamaged(what)
	}
	return stored.Data, nil
}

func sourceDamaged(what string) error {
	return diag.SourceStateUnreadable.Errorf("the stored %s is damaged, or belongs to another plugin", what)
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
