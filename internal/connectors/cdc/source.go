package cdc

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/split"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/debezium"
	"github.com/culvert-sync/culvert/internal/retry"
	"github.com/culvert-sync/culvert/internal/table"
)

// source is a planned source.
type source struct {
	*config
	env     connector.SourceEnv
	server  dialect.Server
	db      Database
	named   []table.ID // table-names
	inputs  []*input
	byName  map[string]*input
	follows bool // it reads the log, and not just a snapshot
	// skipped holds the letter of each operation that is not passed on.
	skipped  string
	envelope *debezium.Envelope // nil unless rows come out as Debezium's JSON
}

// input is a table of the job.
type input struct {
	id         table.ID
	name       string
	config     *tableConfig // nil if it has none
	planned    *Version
	splitKey   split.Key // has no columns if the snapshot is one chunk
	use        connector.Use
	resnapshot bool
}

// keyed gives a version the key that the job sets for it.
func (in *input) keyed(v *Version) *Version {
	if in.config == nil || len(in.config.key) == 0 || slices.Equal(in.config.key, v.Table.PrimaryKey.Names()) {
		return v
	}
	keyed, t := *v, *v.Table
	keyed.Table, t.PrimaryKey = &t, &table.Key{}
	for _, name := range in.config.key {
		if t.Index(name) < 0 {
			return v
		}
		t.PrimaryKey.Columns = append(t.PrimaryKey.Columns, table.KeyColumn{Name: name})
	}
	return &keyed
}

// intern returns the planned table for one that is just like it, since a version keeps one pointer.
func (in *input) intern(t *table.Table) *table.Table {
	if alike(t, in.planned.Table) {
		return in.planned.Table
	}
	return t
}

func (s *source) skips(op Op) bool { return strings.IndexByte(s.skipped, byte(op)) >= 0 }

func (s *source) relation(t *table.Table) split.Relation {
	return split.Relation{Syntax: s.server, From: s.server.Table(t.ID), Columns: t.Columns}
}

func (s *source) Tables() []*table.Table {
	if s.envelope != nil {
		return []*table.Table{debezium.Messages}
	}
	tables := make([]*table.Table, len(s.inputs))
	for i, in := range s.inputs {
		tables[i] = in.planned.Table
	}
	return tables
}

func (s *source) Traits() connector.SourceTraits {
	traits := connector.SourceTraits{
		Guarantee: connector.ExactlyOnce, Unbounded: s.follows && s.stop == Never, Staged: s.follows, Evolves: s.follows && s.envelope == nil,
		Sparse: s.dialect.SparseOption != "" && !s.wholeRows,
	}
	if s.follows && s.startup == Initial && !s.exactlyOnce {
		traits.Guarantee = connector.Idempotent
		if s.envelope != nil || slices.ContainsFunc(s.inputs, func(in *input) bool { return keyOf(in.planned.Table) == nil }) {
			traits.Guarantee = connector.AtLeastOnce
		}
	}
	return traits
}

// Places implements [connector.Locator].
func (s *source) Places() []connector.Place {
	places := make([]connector.Place, len(s.inputs))
	for i, in := range s.inputs {
		places[i] = connector.Place{Table: in.id, Path: jdbc.PlaceOf(s.server, in.id)}
	}
	return places
}

// Snapshot implements [connector.Snapshotter].
func (s *source) Snapshot() connector.Source {
	bounded := *s
	bounded.follows = false
	return &bounded
}

// Resnapshot implements [connector.Resnapshotter].
func (s *source) Resnapshot(id table.ID) error {
	if !s.follows {
		return diag.BadUsage.Errorf("the job reads only a snapshot").Fix("run it afresh")
	}
	for _, in := range s.inputs {
		in.resnapshot = in.resnapshot || in.id == id || s.envelope != nil
	}
	return nil
}

// Narrow implements [connector.Narrower].
func (s *source) Narrow(uses connector.Uses) error {
	for _, in := range s.inputs {
		if in.use = uses[in.id]; s.envelope != nil {
			in.use = connector.Use{Meta: uses[debezium.Messages.ID].Meta}
		}
		if err := s.meets(in, in.planned); err != nil {
			return err
		}
	}
	return nil
}

// meets refuses a version whose log lacks cells that the job needs.
func (s *source) meets(in *input, v *Version) error {
	var lacking []string
	for _, c := range v.Table.Columns {
		if need := in.use.Columns[c.Name]; need&connector.Old != 0 && !v.holdsOld(c.Name) || need&connector.New != 0 && slices.Contains(v.Omitted, c.Name) {
			lacking = append(lacking, c.Name)
		}
	}
	if lacking == nil || !s.follows {
		return nil
	}
	return diag.CellsNotLogged.Errorf("the job's transforms or sinks need %.200s of %s in every updated or deleted row, and the log leaves that out",
		strings.Join(lacking, ", "), in.name).Fix("%s", s.dialect.FullRows(in.id))
}

// Probe implements [connector.Prober].
func (s *source) Probe(ctx context.Context) error {
	session := dialect.Session{Server: s.server}
	defer session.Close()
	return session.Do(ctx, s.db.Scope(), func(conn dialect.Conn) error {
		var problems []error
		if s.follows {
			problems = s.db.Check(ctx, conn, versionsOf(s.inputs))
		}
		if len(problems) > 0 || s.follows && s.startup != Initial {
			return errors.Join(problems...)
		}
		for _, in := range s.inputs {
			t := in.planned.Table
			_, err := conn.Values(ctx, s.relation(t).And(split.Literal("1 = 0")).Select(), t.Columns)
			problems = append(problems, in.blame(err))
		}
		return errors.Join(problems...)
	})
}

func versionsOf(inputs []*input) []*Version {
	versions := make([]*Version, len(inputs))
	for i, in := range inputs {
		versions[i] = in.planned
	}
	return versions
}

// Retire implements [connector.Retirer].
func (s *source) Retire(ctx context.Context) (removed []string, err error) {
	retirer, ok := s.db.(Retirer)
	if !ok {
		return nil, nil
	}
	session := dialect.Session{Server: s.server}
	defer session.Close()
	err = session.Do(ctx, s.db.Scope(), func(conn dialect.Conn) (err error) {
		removed, err = retirer.Retire(ctx, conn)
		return err
	})
	return removed, err
}

// blame names the table in an error, which keeps its code and may still be retried.
func (in *input) blame(err error) error {
	if err == nil {
		return nil
	}
	cause := diag.From(err, diag.StatementFailed)
	return cause.Code.Errorf("the table %s: %w", in.name, err).Fix("%s", cause.Hint)
}

// outage is a spell in which the server cannot be reached.
type outage struct {
	began, logged time.Time
	pause         time.Duration
}

// sitOut waits a while after an error and returns nil, if another try may succeed.
func (s *source) sitOut(ctx context.Context, o *outage, err error) error {
	const firstPause, longestPause, logEvery = 100 * time.Millisecond, 3 * time.Second, time.Minute
	if o.began.IsZero() {
		o.began = time.Now()
	}
	if !diag.IsTransient(err) || ctx.Err() != nil || time.Since(o.began) >= s.reconnectFor {
		return err
	}
	if time.Since(o.logged) > logEvery {
		o.logged = time.Now()
		diag.Log(s.env.Log, diag.Retrying.Warnf("%w; trying again until the server is back", err))
	}
	o.pause = min(max(2*o.pause, firstPause), longestPause)
	return retry.Sleep(ctx, o.pause)
}

// persist runs work that is safe to repeat, and sits out an outage of the server.
func (s *source) persist(ctx context.Context, session *dialect.Session, work func(dialect.Conn) error) error {
	var o outage
	for {
		err := session.Do(ctx, s.db.Scope(), work)
		if err == nil {
			return nil
		}
		if err = s.sitOut(ctx, &o, err); err != nil {
			return err
		}
	}
}
