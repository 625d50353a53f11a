package dialect

import "errors"

// ErrNoDatabase is wrapped by the error for a database that does not exist.
var ErrNoDatabase = errors.New("no such database")

// RowError says that some row of a batch was refused, such as for a constraint.
type RowError struct {
	Column string // if the database names it
	Err    error  // has a code, and the database's own words
}

func (e *RowError) Error() string { return e.Err.Error() }

func (e *RowError) Unwrap() error { return e.Err }
