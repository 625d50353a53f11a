package postgres

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/culvert-sync/culvert/internal/diag"
)

const (
	// tablesPerSession is how many tables make one more session worth its login.
	tablesPerSession = 50
	mostSessions     = 4
)

// definition creates or completes one table. Each of its transactions starts with prefix.
type definition func(ctx context.Context, c *conn, prefix string) error

// define runs definitions, and many of them in several sessions, since the server spends
// milliseconds on each, partly waiting for its disk. Only the last commit is synced.
func (c *conn) define(ctx context.Context, all []definition) error {
	if len(all) == 0 {
		return nil
	}
	rest, last := all[:len(all)-1], all[len(all)-1]
	var next atomic.Int64
	work := func(c *conn) error {
		for i := int(next.Add(1)) - 1; i < len(rest); i = int(next.Add(1)) - 1 {
			if err := rest[i](ctx, c, c.unsynced()); err != nil {
				next.Store(int64(len(rest)))
				return err
			}
		}
		return nil
	}
	var group errgroup.Group
	group.Go(diag.Guarded(func() error { return work(c) }))
	for range min(len(rest)/tablesPerSession, mostSessions-1) {
		group.Go(diag.Guarded(func() error {
			other, err := c.server.connect(ctx, c.database)
			if err != nil {
				return nil // the user may be allowed few sessions, and the first does it all
			}
			defer other.Close() //nolint:errcheck // all was committed
			return work(other)
		}))
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return last(ctx, c, "")
}
