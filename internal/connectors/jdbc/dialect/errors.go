package dialect

import (
	"errors"

	"github.com/culvert-sync/culvert/internal/diag"
)

// ErrNoDatabase is wrapped by the error for a database that does not exist.
var ErrNoDatabase = errors.New("no such database")

// RowError says that some row of a batch was refused, such as for a constraint.
type RowError struct {
	Column string // if the database names it
	Err    error  // has a code, and the database's own words
}

func (e *RowError) Error() string { return e.Err.Error() }

func (e *RowError) Unwrap() error { return e.Err }

// WouldWrite is the error for a statement that [Settings.ReadOnly] forbids.
func WouldWrite(cause error) error {
	return diag.StatementFailed.Errorf("a source only reads, and this statement would change or lock data: %w", cause).
		Fix("select the rows, and change them once the job has finished; a retry or a preview runs the query again")
}
