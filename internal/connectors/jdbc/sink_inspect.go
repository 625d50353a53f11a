package jdbc

import (
	"context"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// inspect finds, before anything is written, what does not suit the tables as
// they are, and how each can be written.
func (s *sink) inspect(ctx context.Context, sc *scope, conn dialect.Conn) error {
	targets := sc.tabled()
	all, err := s.markers(sc, conn).survey(ctx, namesOf(targets))
	if err != nil {
		return err
	}
	for i, t := range targets {
		existing := all[i]
		if existing.Description != nil {
			if t.found = existing.ID; t.config.schemaMode == recreate {
				existing = standing{}
			}
		}
		if err := s.suit(ctx, conn, t, existing); err != nil {
			if diag.IsTransient(err) {
				return err
			}
			t.config.options.Report("table", diag.From(err, diag.TableMismatch))
		}
	}
	return nil
}

func (s *sink) suit(ctx context.Context, conn dialect.Conn, t *target, existing standing) error {
	if existing.Description == nil {
		if t.method == upserting && !t.config.createIndex {
			t.doWithoutConstraint()
		}
		if conn == nil || !t.config.creates() {
			return nil
		}
		return conn.CheckCreate(ctx, t.shape)
	}
	switch b, err := bind(t, existing.Description, conn); {
	case err == nil:
		t.warnOfLooserKey(b)
	case !t.evolves:
		return err
	default:
		s.log.Info("the target differs from the source's present columns; the log must hold the changes between them", "table", t.name(), "difference", err)
	}
	if !existing.Atomic {
		s.weakness = "writes to " + t.name().String() + " cannot be rolled back"
	}
	lacked := func(i int) bool { return matchName(t.shape.Columns[i].Name, existing.Names()) < 0 }
	if t.method == upserting && !existing.bare && !t.constrained(existing.Table) && !slices.ContainsFunc(t.key, lacked) {
		t.doWithoutConstraint()
	}
	return nil
}

func (c *sinkConfig) creates() bool {
	return c.schemaMode == createIfAbsent || c.schemaMode == recreate
}

// warnOfLooserKey tells of a key whose collation takes different texts for one,
// so that their rows would overwrite each other.
func (t *target) warnOfLooserKey(b *binding) {
	loose := func(c table.Column) bool { return strings.HasSuffix(c.Native, "_ci") || c.Native == "citext" }
	for _, i := range b.keys {
		if to := b.into.Columns[i]; t.method.repeatable() && loose(to) && !loose(t.from.Columns[b.columns[i].from]) {
			t.config.options.Report("table", diag.TableMismatch.Warnf("the key %q of %s is %s, so rows whose keys differ only in case or accents become one", to.Name, t.name(), to.Native).
				Fix("give the column a binary collation if they are different rows"))
		}
	}
}

// doWithoutConstraint chooses a method for a table that does not enforce the key.
// Rows that are there already are replaced only if the job itself names the key, or
// if they mirror a log of changes.
func (t *target) doWithoutConstraint() {
	c := t.config
	problem := diag.TableMismatch.Warnf("%s has no unique constraint on the key, so rows are replaced by a delete and an insert", t.name()).
		Fix("add the constraint, which is much faster")
	if t.method = replacing; !c.options.Has("primary_keys") && t.changes == connector.OnlyInserts {
		t.method, t.key = appending, nil
		problem = diag.TableMismatch.Warnf("%s has no unique constraint on the key of %s, so rows are appended", t.name(), t.from.ID).
			Fix("add the constraint to upsert, or set primary_keys = [] to say that this is meant")
	}
	if c.createIndex || t.method == replacing {
		c.options.Report("primary_keys", problem)
	}
}

// Probe tests the save modes that can refuse. Planning has compared the tables.
func (s *sink) Probe(ctx context.Context) error {
	return s.eachScope(ctx, func(ctx context.Context, sc *scope, conn dialect.Conn) error {
		for _, t := range sc.targets {
			if t.method == executing || t.config.creates() && t.config.dataMode != failIfData || t.config.schemaMode == recreate {
				continue
			}
			_, err := s.describe(ctx, conn, t.name())
			switch {
			case err == nil:
				err = s.requireEmpty(ctx, conn, t)
			case diag.From(err, nil).Code == diag.NoSuchTable && t.config.creates():
				err = nil
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
