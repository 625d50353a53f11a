// Package dialect is the contract between the Jdbc connector and one kind of
// database. The connector splits tables, orders and checks rows, fences lanes and
// isolates bad rows. A dialect connects, maps types, and moves batches.
package dialect

import (
	"context"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert-sync/culvert/internal/confine"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

// Dialect is one kind of database.
type Dialect struct {
	// Name is also the Catalog of its tables.
	Name string
	// Schemes are what follows "jdbc:" in its URLs. Parse gets the first in place of the others.
	Schemes []string
	// Aliases are other values of the `dialect` option that choose it.
	Aliases []string
	// Parse reads a whole JDBC URL and contacts nothing. It reports each secret in
	// the URL before it can fail, and its errors never quote the URL.
	Parse func(url string, s Settings) (Server, error)
}

// Settings are a job's options for the connection. They outrank the URL's.
type Settings struct {
	User, Password string
	Properties     []option.Entry
	ConnectTimeout time.Duration // 0 if the job sets none
	SocketTimeout  time.Duration
	// NarrowInts reads MySQL's tinyint(1) as boolean.
	NarrowInts bool
	// Native lets a column be described as the database's own text, with
	// [table.Column.Nominal] set, where the nominal type would lose something.
	Native bool
	// PostgresText is Native for PostgreSQL alone, whose text suits any sink.
	PostgresText bool
	// SQLiteDates gives SQLite's date and time columns those types, if their first values fit.
	SQLiteDates bool
	// Writing is set for a sink, whose sessions are strict about values, sync
	// their commits, and wait at most [LockTimeout] for a lock.
	Writing bool
	// ReadOnly is set for a source that runs a job's own SQL, which a retry or a preview
	// runs again. Its sessions refuse a statement that would change the database.
	ReadOnly bool
	Secret   func(value string)
	// Confine limits the local files and credentials that the URL may lead to.
	Confine *confine.Limits
	// Warn reports a problem with the URL while it is parsed.
	Warn func(*diag.Error)
}

// LockTimeout is how long a writing session waits for a lock.
const LockTimeout = time.Minute

// Server is what a URL leads to. It is safe for concurrent use.
type Server interface {
	Syntax
	// String gives its address for people, without user or secret.
	String() string
	// Resolve fills in a table's name from the URL, and clears the parts that this
	// kind of database does not have. A schema that only the server knows stays empty.
	Resolve(name table.ID) table.ID
	// ParsePath splits a table_path, which has no quoting, by this database's rule.
	ParsePath(path string) (table.ID, error)
	// Scope names the connections that can reach a resolved table. Tables of one
	// scope can share a transaction.
	Scope(name table.ID) string
	// File names the file of a database that takes one transaction at a time, and
	// is empty for a server.
	File() string
	// StoresNUL reports whether text may hold a NUL character.
	StoresNUL() bool
	// Connect opens a session in a scope. It fails with [ErrNoDatabase] if there
	// is none, and creates nothing.
	Connect(ctx context.Context, scope string) (Conn, error)
	// Provide creates the database and the schema of a resolved name if they are
	// missing. It needs no right to do so if they are not.
	Provide(ctx context.Context, name table.ID) error
}

// Syntax is how a database spells things.
type Syntax interface {
	// Quote quotes any text as an identifier.
	Quote(name string) string
	// Table spells a resolved name, quoted.
	Table(name table.ID) string
	// Param spells the nth parameter, from 1. Each is used once, in order.
	Param(n int) string
	// Bound spells the nth parameter as a value to compare a column with, so that
	// the comparison is exact and can use the column's index.
	Bound(n int, of table.Column) string
	// Orderable reports whether ORDER BY and the comparisons agree on a column, and
	// its values survive [Conn.Values], so that ranges of it cover each row once.
	Orderable(c table.Column) bool
}

// Param is the value of a parameter, as text that the database converts.
type Param struct {
	Text string
	// Of is the column that the value is a bound of, if it is one. Text is then in
	// the form that [Conn.Values] gives.
	Of *table.Column
}

// Query is a statement with its parameters.
type Query struct {
	SQL    string
	Params []Param
}

// Conn is one session, used by one goroutine.
//
// When a call's context ends, the statement stops on the server too and the call
// returns promptly. Errors carry a code; a lost connection, a lock timeout and a
// deadlock are marked transient. Statements run in autocommit until Begin.
type Conn interface {
	Catalog
	Rows
	Definer
	Alterer
	// Exec returns the number of rows that matched, changed or not. Without
	// parameters, the text may hold several statements.
	Exec(ctx context.Context, q Query) (int64, error)
	// Begin starts a transaction that sees committed rows and checks constraints at
	// once. It is ended with Exec, as are its savepoints.
	Begin(ctx context.Context) error
	// Usurp ends any other session that called it with this tag, if the user may,
	// and takes the tag. A tag has at most 60 ASCII characters.
	Usurp(ctx context.Context, tag string) error
	// Close rolls back, and does not wait long for a server that is gone.
	Close() error
}

// Catalog describes what a database holds.
type Catalog interface {
	// Tables lists the tables and views beside a resolved name, whose Name is
	// ignored, in order. Partitions of a listed table are left out.
	Tables(ctx context.Context, beside table.ID) ([]table.ID, error)
	// Describe returns a table or view with its full id, columns, keys, indexes and
	// comments, or nil if there is none. Indexes that are not on whole, plain
	// columns, or that cover only some rows, are left out.
	Describe(ctx context.Context, name table.ID) (*Description, error)
	// DescribeQuery returns the columns of a SELECT without reading its rows.
	DescribeQuery(ctx context.Context, sql string) ([]table.Column, error)
}

// Description is a table as it exists.
type Description struct {
	*table.Table
	// Rows is a cheap estimate, or -1 if there is none.
	Rows int64
	// Generated names the columns that the database computes and lets no one write.
	Generated []string
	// Filled names the columns that get a value when a row leaves them out or null.
	Filled []string
	// Atomic is false if writes to it cannot be rolled back.
	Atomic bool
}

// Rows moves rows. Each batch that is written has the columns, in their described
// types, of the table that it goes to; its Table.ID is that table's resolved name.
//
// A write that fails through the fault of some row gives a [*RowError]. It may
// have written others, so the caller goes back to a savepoint.
type Rows interface {
	// Values returns the few rows of a SELECT of these columns, each cell as text or
	// nil. Numbers are plain digits, and dates and timestamps are ISO 8601 with a
	// space, in UTC if they have a zone. Other text means something only to the dialect.
	Values(ctx context.Context, q Query, columns []table.Column) ([][]*string, error)
	// Read streams the rows of a SELECT of the table's columns into a [Receiver].
	Read(ctx context.Context, q Query, into *Receiver) error

	// Guard returns a test for values of a described column that the database
	// would change in silence, or refuse without naming the column, or nil if there
	// are none. Nulls, Length, Scale and the limits of the type are tested already.
	Guard(c table.Column) func(a arrow.Array, i int) error
	// Insert appends the rows in the fastest way that the database has.
	Insert(ctx context.Context, b *table.Batch) error
	// Upsert writes rows whose keys differ, by b.Table.PrimaryKey, on which the
	// table has a unique constraint.
	Upsert(ctx context.Context, b *table.Batch) error
	// Delete deletes the rows that equal one of b's in all its columns.
	Delete(ctx context.Context, b *table.Batch) error
	// Each runs a statement once for each row, with the columns as its parameters.
	// They may be of any type; a nested value is an array if it can be, else JSON.
	Each(ctx context.Context, sql string, b *table.Batch) error
}

// Definer changes tables. It is used outside transactions. Each table that it is
// given has a resolved name as its ID, and the Catalog that its Native types are of.
// What a call has done is durable when it returns; one that fails may have done a part.
type Definer interface {
	// Create creates tables with their columns, NOT NULL, comments, keys and indexes,
	// under index names that are free. A column keeps its Native type if that is of
	// this dialect, and otherwise gets one that holds all values of its Nominal type
	// or its Type, and in which distinct keys stay distinct. With bare set, it leaves
	// out what is quicker to build after a load.
	Create(ctx context.Context, bare bool, tables ...*table.Table) error
	// CheckCreate reports why Create would fail or alter a name. It changes nothing.
	CheckCreate(ctx context.Context, t *table.Table) error
	// Complete adds what a bare Create left out, if it is still missing. Of rows
	// that share a primary key, it first deletes all but one.
	Complete(ctx context.Context, tables ...*table.Table) error
	// Drop drops those of the tables that exist, and Truncate empties them. Neither
	// cascades to a table that is not listed.
	Drop(ctx context.Context, names []table.ID) error
	Truncate(ctx context.Context, names []table.ID) error
	// Swap puts each reload's rows in place of its target's, all at once or not at
	// all, without cascading, and then drops the tables that they were loaded into.
	Swap(ctx context.Context, reloads []Reload) error
}

// Reload is a table that was loaded aside.
type Reload struct {
	Target, Aside table.ID
	// Columns are copied into the target, which so keeps its grants, views and
	// indexes. If it is nil, the table aside takes the place of the target, if any.
	Columns []string
}

// Slicer is a [Conn] that can divide a table by where its rows are stored, so
// that one without a key can be read in parallel.
type Slicer interface {
	// Slices returns about n conditions that cover each row once, or none if this
	// table cannot be divided. They hold for as long as layout stays the same.
	Slices(ctx context.Context, name table.ID, n int) (conditions []string, layout string, err error)
}

// Adapter is a [Conn] in which some columns hold values of any type.
type Adapter interface {
	// Adapt returns a described column in the type that it takes a source's values in.
	Adapt(target, source table.Column) table.Column
}

// LazyCommitter is a [Conn] that can commit without waiting for the disk.
type LazyCommitter interface {
	// CommitLazily ends the transaction. A crash of the server may undo it, until this
	// session has committed a later one that wrote something.
	CommitLazily(ctx context.Context) error
}

// Screener is a [Conn] that can clear many values of suspicion at once.
type Screener interface {
	// Screen returns a quick test that holds only if [Rows.Guard] would pass every value
	// of an array, or nil if it has none for this column.
	Screen(c table.Column) func(a arrow.Array) bool
}

// Snapshotter is a [Conn] whose view of the data other sessions can share.
type Snapshotter interface {
	// Export starts a transaction that lasts until Close, and names its view.
	Export(ctx context.Context) (string, error)
	// Within runs read in an exported view. If the view is gone, it runs nothing
	// and reports false.
	Within(ctx context.Context, view string, read func() error) (bool, error)
}
