package split

import (
	"encoding/json"

	"github.com/culvert-sync/culvert/internal/diag"
)

type envelope[T any] struct {
	Version int `json:"v"`
	Data    T   `json:"data"`
}

// Store spells a source's state, split or position for the ledger, under a version.
func Store[T any](version int, data T) []byte {
	out, err := json.Marshal(envelope[T]{version, data})
	if err != nil {
		panic(err) // the stored types hold only text and integers
	}
	return out
}

// Load reads what Store wrote under this version or an earlier one. No bytes give the zero value.
func Load[T any](version int, what string, raw []byte) (T, error) {
	var stored envelope[T]
	if len(raw) == 0 {
		return stored.Data, nil
	}
	switch err := json.Unmarshal(raw, &stored); {
	case stored.Version > version:
		return stored.Data, diag.SourceStateUnreadable.Errorf("the stored %s has version %d, and this Culvert reads up to %d", what, stored.Version, version).
			Fix("run the job with the newer Culvert that wrote it")
	case err != nil || stored.Version < 1:
		return stored.Data, Damaged(what)
	}
	return stored.Data, nil
}

// Damaged is the error for something stored that makes no sense.
func Damaged(what string) error {
	return diag.SourceStateUnreadable.Errorf("the stored %s is damaged, or belongs to another plugin", what)
}
