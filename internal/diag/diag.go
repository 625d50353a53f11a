// Package diag holds every error and warning that an operator can meet.
//
// Each has a stable [Code]. The codes_*.go files, and the codes.go of a connector that
// has codes of its own, are the catalogue behind `culvert explain` and docs/errors.md.
// A released code is never renamed.
package diag

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Code names one kind of problem and says what to do about it.
type Code struct {
	ID      string
	Meaning string
	Remedy  string
}

var catalogue []*Code

// Define adds a code to the catalogue. It is called to initialize a package's variable.
func Define(id, meaning, remedy string) *Code {
	c := &Code{ID: id, Meaning: meaning, Remedy: remedy}
	catalogue = append(catalogue, c)
	return c
}

// Codes returns the catalogue, sorted by id.
func Codes() []*Code {
	return slices.SortedFunc(slices.Values(catalogue), func(a, b *Code) int { return cmp.Compare(a.ID, b.ID) })
}

// Lookup finds a code by its id in any case, or returns nil.
func Lookup(id string) *Code {
	for _, c := range catalogue {
		if strings.EqualFold(c.ID, id) {
			return c
		}
	}
	return nil
}

// Pos is a place in a file. Line and Column count from 1, columns in
// characters; zero means unknown.
type Pos struct {
	File   string
	Line   int
	Column int
}

func (p Pos) String() string {
	switch {
	case p.Line == 0:
		return p.File
	case p.Column == 0:
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Error is one problem: where it is, what is wrong and the likely fix.
type Error struct {
	Code    *Code
	Pos     Pos
	Hint    string // the fix for this case; Code.Remedy is the general one
	Warning bool
	cause   error
}

// Errorf makes an error with this code. The format may wrap with %w.
func (c *Code) Errorf(format string, args ...any) *Error {
	return &Error{Code: c, cause: fmt.Errorf(format, args...)}
}

// Warnf makes a warning with this code.
func (c *Code) Warnf(format string, args ...any) *Error {
	e := c.Errorf(format, args...)
	e.Warning = true
	return e
}

// At sets the place of the problem and returns e.
func (e *Error) At(pos Pos) *Error {
	e.Pos = pos
	return e
}

// Fix sets the likely fix and returns e.
func (e *Error) Fix(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// Message says what is wrong, without the place or the fix.
func (e *Error) Message() string { return e.cause.Error() }

func (e *Error) Error() string {
	if e.Pos.File == "" {
		return e.Message()
	}
	return e.Pos.String() + ": " + e.Message()
}

func (e *Error) Unwrap() error { return e.cause }

// From presents any error as one problem. It takes the code and the fix of the
// first [Error] in the chain, and fallback if there is none.
func From(err error, fallback *Code) *Error {
	inner, ok := errors.AsType[*Error](err)
	switch {
	case !ok:
		return &Error{Code: fallback, cause: err}
	case error(inner) == err: //nolint:errorlint // asks whether anything wraps it
		return inner
	}
	return &Error{Code: inner.Code, Hint: inner.Hint, cause: err}
}

type transientError struct{ error }

func (t transientError) Unwrap() error { return t.error }

// Transient marks err as one that may pass by itself, such as a dropped
// connection. The engine retries only these.
func Transient(err error) error {
	if err == nil {
		return nil
	}
	return transientError{err}
}

// IsTransient reports whether err, or an error it wraps, was marked by [Transient].
func IsTransient(err error) bool {
	_, ok := errors.AsType[transientError](err)
	return ok
}
