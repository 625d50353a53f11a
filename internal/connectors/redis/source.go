package redis

import (
	"context"
	_ "embed"
	"fmt"
	"log/slog"
	"slices"

	goredis "github.com/redis/go-redis/v9"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

//go:embed source.md
var sourceNotes string

// Source returns the Redis source plugin.
func Source() connector.SourcePlugin {
	return connector.SourcePlugin{
		Info: connector.Info{Name: name, Summary: "Reads the strings, hashes, lists, sets or sorted sets whose keys match a pattern.", Notes: sourceNotes},
		New:  func() connector.SourceConfig { return new(sourceConfig) },
	}
}

type source struct {
	*server
	readings []*reading
	log      *slog.Logger
}

func (c *sourceConfig) Plan(_ context.Context, env connector.SourceEnv) (connector.Source, error) {
	s, outer := &source{server: &c.server, log: env.Log}, c.single.set
	if len(c.entries) == 0 {
		s.add(&c.single, env.DefaultID)
		return s, s.loadTLS(env.Env)
	}
	for _, spec := range option.Describe(new(tableConfig)) {
		switch {
		case !outer.Has(spec.Name):
		case spec.Name == "keys":
			outer.Report(spec.Name, diag.BadOption.Errorf("%s has both keys and tables_configs", name).Fix("move keys into an entry"))
		default:
			outer.Report(spec.Name, diag.IgnoredOption.Warnf("%s has no effect beside tables_configs", spec.Name).Fix("move it into each entry"))
		}
	}
	for _, entry := range c.entries {
		s.add(entry, patternID(entry.pattern))
	}
	return s, s.loadTLS(env.Env)
}

func (s *source) add(c *tableConfig, id table.ID) {
	switch r := c.plan(id); {
	case r == nil:
	case s.find(r.table.ID.String()) != nil:
		c.set.Report("keys", diag.BadOption.Errorf("two entries give the table %s", r.table.ID).Fix("name each with schema { table = ... }"))
	default:
		s.readings = append(s.readings, r)
	}
}

func (s *source) find(id string) *reading {
	if i := slices.IndexFunc(s.readings, func(r *reading) bool { return r.table.ID.String() == id }); i >= 0 {
		return s.readings[i]
	}
	return nil
}

func (s *source) Tables() (tables []*table.Table) {
	for _, r := range s.readings {
		tables = append(tables, r.table)
	}
	return tables
}

// Traits says at least once, because a scan starts over if its server restarts.
func (s *source) Traits() connector.SourceTraits {
	return connector.SourceTraits{Guarantee: connector.AtLeastOnce, Single: s.mode == singleMode && len(s.readings) == 1}
}

// Probe implements [connector.Prober].
func (s *source) Probe(ctx context.Context) error {
	session, err := s.connect(ctx, nil)
	if err != nil {
		return err
	}
	defer session.close()
	if err := session.linkAll(ctx); err != nil {
		return err
	}
	return seesAll(ctx, session)
}

// seesAll refuses to take one node of a cluster for a server, since SCAN would not object.
func seesAll(ctx context.Context, s *session) error {
	if s.mode == clusterMode {
		return nil
	}
	l, ranges := s.links[s.owner(0)], goredis.NewClusterSlotsCmd(ctx, "cluster", "slots")
	if err := l.send(ctx, ranges); err != nil {
		return err
	}
	// Any other server replies with an error, and so with no ranges.
	all := slices.DeleteFunc(ranges.Val(), func(r goredis.ClusterSlot) bool { return len(r.Nodes) == 0 })
	if slices.ContainsFunc(all, func(r goredis.ClusterSlot) bool { return r.Nodes[0].Addr != all[0].Nodes[0].Addr }) {
		return diag.BadOption.Errorf("%s is one node of a cluster, and has only some of the keys", l).Fix("set mode = cluster and nodes")
	}
	return nil
}

// Enumerate adds a split for each table and primary. The state keeps how the slots were
// first divided, so that the splits still cover each once after the cluster has changed.
func (s *source) Enumerate(ctx context.Context, pool connector.Pool) error {
	state, err := storedState.Decode(pool.State())
	if len(pool.State()) == 0 {
		err = s.use(ctx, s.log, func(session *session) error {
			state.Parts = session.parts()
			return seesAll(ctx, session)
		})
	}
	if err != nil {
		return err
	}
	var splits []connector.Split
	for _, r := range s.readings {
		for i, part := range state.Parts {
			id := r.table.ID.String()
			spec := storedSpec.Encode(splitSpec{Table: id, Slots: part})
			splits = append(splits, connector.Split{ID: fmt.Sprintf("%s#%d", id, i), Spec: spec})
		}
	}
	return pool.Add(ctx, storedState.Encode(state), splits...)
}

// parts returns the slots of each primary.
func (s *session) parts() (parts []slots) {
	for _, address := range s.primaries() {
		parts = append(parts, s.slotsAt(address))
	}
	return parts
}

func (s *session) slotsAt(address string) slots {
	if s.mode == singleMode {
		return slots{{0, slotCount - 1}}
	}
	return slotsWhere(func(slot int) bool { return s.owners[slot] == address })
}

func (s *source) Open(_ context.Context, env connector.ReaderEnv) (connector.Reader, error) {
	return &reader{source: s, env: env}, nil
}

type reader struct {
	*source
	env connector.ReaderEnv
}

func (r *reader) Read(ctx context.Context, split connector.Split, send connector.Send) error {
	spec, err := storedSpec.Decode(split.Spec)
	if err != nil {
		return err
	}
	reading := r.find(spec.Table)
	if reading == nil {
		return diag.JobChanged.Errorf("the job no longer reads the table %s", spec.Table)
	}
	s := &scanner{reading: reading, env: r.env, send: send, room: firstRoom}
	if s.at, err = storedPosition.DecodeOr(split.Position, position{Slots: spec.Slots}); err != nil {
		return err
	}
	if s.rows, err = newRows(reading, r.env); err != nil {
		return err
	}
	if err := r.use(ctx, r.env.Log, func(session *session) error { return s.run(ctx, session) }); err != nil {
		return err
	}
	return s.flush()
}

func (*reader) Close() error { return nil }
