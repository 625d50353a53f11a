// Package stored spells what a connector keeps in the ledger: an enumerator's state,
// splits, positions and tokens. Each is JSON under a version:
//
//	{"v":1,"data":{"row":500}}
//
// A value may be read years later, so connectortest.Stored holds each format to a fixture.
package stored

import (
	"encoding/json"
	"fmt"

	"github.com/culvert-sync/culvert/internal/diag"
)

// Format is one kind of stored value. T must be a type that JSON can always hold.
type Format[T any] struct {
	// Name says what it is, in errors: "position".
	Name string
	// Version counts from 1. It rises when an earlier release would misread a value.
	// T goes on reading all earlier versions.
	Version int
	// Sound, if set, reports whether a value makes sense, so that nothing else need doubt it.
	Sound func(T) bool
}

type envelope[T any] struct {
	Version int `json:"v"`
	Data    T   `json:"data"`
}

// Encode returns a value as it is stored.
func (f Format[T]) Encode(value T) []byte {
	out, err := json.Marshal(envelope[T]{f.Version, value})
	if err != nil {
		panic(fmt.Errorf("store a %s: %w", f.Name, err))
	}
	return out
}

// Decode reads what Encode wrote. No bytes, as at the start of a job, give the zero value.
func (f Format[T]) Decode(raw []byte) (T, error) {
	var zero T
	return f.DecodeOr(raw, zero)
}

// DecodeOr is Decode with another value for no bytes.
func (f Format[T]) DecodeOr(raw []byte, absent T) (T, error) {
	if len(raw) == 0 {
		return absent, nil
	}
	var outer envelope[json.RawMessage]
	var value, zero T
	if json.Unmarshal(raw, &outer) != nil {
		return zero, f.Damaged()
	}
	if err := CheckVersion(f.Name, outer.Version, f.Version); err != nil {
		return zero, err
	}
	if json.Unmarshal(outer.Data, &value) != nil || f.Sound != nil && !f.Sound(value) {
		return zero, f.Damaged()
	}
	return value, nil
}

// Damaged is the error for a value that decodes, and then turns out to make no sense.
func (f Format[T]) Damaged() error { return Damaged(f.Name) }

// CheckVersion refuses a version that this release cannot read. It and [Damaged] serve
// values that are not JSON.
func CheckVersion(name string, version, newest int) error {
	switch {
	case version > newest:
		return diag.StateTooNew.Errorf("the stored %s has version %d, and this release reads up to %d", name, version, newest).
			Fix("resume the job with the newer Culvert that wrote it")
	case version < 1:
		return Damaged(name)
	}
	return nil
}

// Damaged is the error for something stored that makes no sense.
func Damaged(name string) error {
	return diag.StateDamaged.Errorf("the stored %s is damaged, or belongs to another plugin", name).
		Fix("resume with the job file that the job was started with, or run it afresh")
}
