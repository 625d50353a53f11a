package jdbc

import (
	"context"
	_ "embed"
	"errors"
	"log/slog"
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

//go:embed sink.md
var sinkNotes string

// Sink returns the Jdbc sink for these kinds of database.
func Sink(dialects ...dialect.Dialect) connector.SinkPlugin {
	return connector.SinkPlugin{
		Info:    connector.Info{Name: "Jdbc", Summary: "Writes tables in PostgreSQL, MySQL, MariaDB or SQLite.", Notes: sinkNotes},
		Native:  true,
		Options: func() option.Declarer { return &sinkConfig{} },
		Plan: func(ctx context.Context, env connector.SinkEnv) (connector.Sink, error) {
			s := &sink{index: env.Index, log: env.Log, evolves: env.Evolves, byID: map[table.ID]*target{}}
			if !s.configure(env, dialects) {
				return nil, nil
			}
			if !env.Offline {
				if err := s.eachScope(ctx, s.inspect); err != nil {
					return nil, err
				}
			}
			s.judge(env)
			return s, nil
		},
	}
}

// sink writes all the tables of one block through one server.
type sink struct {
	server  dialect.Server
	catalog string // the name of its dialect
	index   int
	log     *slog.Logger
	evolves bool // the rows come from a log of changes
	targets []*target
	byID    map[table.ID]*target // by the table that arrives
	scopes  []*scope
	traits  connector.SinkTraits
	// weakness says why a transaction would not make the sink exactly once.
	weakness string
}

// scope is the targets that one connection reaches.
type scope struct {
	name    string
	targets []*target
}

// configure reports whether the options are sound for every table.
func (s *sink) configure(env connector.SinkEnv, dialects []dialect.Dialect) bool {
	sound, writers := true, map[table.ID]int{}
	for _, from := range env.Tables {
		c := &sinkConfig{}
		if !env.Decode(from, c) {
			return false
		}
		if len(s.targets) > 0 {
			// The same options are given for each table, and a set for each would take most of a big job's memory.
			c.options = s.targets[0].config.options
		}
		if s.server == nil {
			s.server, s.catalog = c.server(dialects, env.Env, func(settings *dialect.Settings) { settings.Writing, settings.Native = true, true })
		} else if len(s.targets) > 0 && c.url != s.targets[0].config.url {
			c.options.Report("url", diag.BadOption.Errorf("url differs from table to table").Fix("put the placeholder in database or table"))
			return false
		}
		if s.server == nil {
			return false
		}
		if c.loadAside && env.Streaming {
			c.options.Report("load_aside", diag.BadOption.Errorf("a streaming job never finishes, so load_aside would never show a row").Fix("remove it"))
		}
		if env.Amend {
			c.loadAside, c.schemaMode = false, ignoreSchema
		}
		t := newTarget(from, c, s.server, env.Evolves)
		if sound = sound && t != nil; t != nil {
			t.expect(env.Changes[from.ID])
			s.add(t)
			writers[t.name()]++
		}
	}
	for _, t := range s.targets {
		t.shared = writers[t.name()] > 1
		t.distinct = t.distinct && env.Direct && !env.Streaming && !env.Evolves && !t.shared
	}
	return sound
}

func (s *sink) add(t *target) {
	s.targets, s.byID[t.from.ID] = append(s.targets, t), t
	name := s.server.Scope(t.name())
	i := slices.IndexFunc(s.scopes, func(sc *scope) bool { return sc.name == name })
	if i < 0 {
		i, s.scopes = len(s.scopes), append(s.scopes, &scope{name: name})
	}
	s.scopes[i].targets = append(s.scopes[i].targets, t)
}

func (s *sink) scopeOf(t *target) *scope {
	name := s.server.Scope(t.name())
	return s.scopes[slices.IndexFunc(s.scopes, func(sc *scope) bool { return sc.name == name })]
}

// eachScope connects to each scope in turn. The connection is nil if the
// database does not exist.
func (s *sink) eachScope(ctx context.Context, do func(context.Context, *scope, dialect.Conn) error) error {
	for _, sc := range s.scopes {
		conn, err := s.server.Connect(ctx, sc.name)
		switch {
		case errors.Is(err, dialect.ErrNoDatabase):
			err = do(ctx, sc, nil)
		case err == nil:
			err = do(ctx, sc, conn)
			_ = conn.Close() // all was committed
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// tabled returns the targets whose tables are known, which those of the user's statement are not.
func (sc *scope) tabled() []*target {
	return slices.DeleteFunc(slices.Clone(sc.targets), func(t *target) bool { return t.method == executing })
}

func namesOf(targets []*target) []table.ID {
	names := make([]table.ID, len(targets))
	for i, t := range targets {
		names[i] = t.name()
	}
	return names
}

// judge sets the traits. All tables share one transaction if any needs it. A log of
// changes takes one if it can, so that readers never see half of a source's transaction,
// and no change is applied a second time, over newer rows.
func (s *sink) judge(env connector.SinkEnv) {
	s.traits = connector.SinkTraits{Guarantee: connector.ExactlyOnce, LowLatency: true}
	if len(s.targets) == 0 {
		return
	}
	c := s.targets[0].config
	s.traits.Keyed = !slices.ContainsFunc(s.targets, func(t *target) bool { return !t.method.repeatable() })
	s.traits.OneWriter, s.traits.Strict, s.traits.AtEnd = s.server.File(), c.exactlyOnce, c.loadAside
	s.traits.RefusesNUL = !s.server.StoresNUL()
	if len(s.scopes) > 1 {
		s.weakness = "no transaction spans its several databases"
	}
	wanted := c.exactlyOnce || !s.traits.Keyed
	switch s.traits.Transactional = (wanted || s.evolves) && s.weakness == ""; {
	case s.traits.Transactional:
	case s.traits.Keyed:
		s.traits.Guarantee = connector.Idempotent
	default:
		s.traits.Guarantee = connector.AtLeastOnce
	}
	if wanted && s.weakness != "" {
		c.options.Report("is_exactly_once", s.weak(s.weakness))
	}
	if c.loadAside && !env.Amend {
		for _, t := range s.targets {
			s.traits.Exclusive = append(s.traits.Exclusive, PlaceOf(s.server, t.name()))
		}
	}
}

// weak says why rows may repeat. That is an error if the job forbids it.
func (s *sink) weak(why string) *diag.Error {
	problem := diag.WeakGuarantee.Errorf("the sink cannot be exactly once: %s", why)
	problem.Warning = !s.traits.Strict
	return problem
}

func (s *sink) Traits() connector.SinkTraits { return s.traits }

// MirrorKey implements [connector.Mirror].
func (s *sink) MirrorKey(id table.ID) []string {
	if t := s.byID[id]; t != nil && t.method.mirrors() {
		return t.keyNames()
	}
	return nil
}

// Places implements [connector.Locator].
func (s *sink) Places() (places []connector.Place) {
	for _, t := range s.targets {
		c, place := t.config, connector.Place{Table: t.from.ID, Path: PlaceOf(s.server, t.name())}
		place.Format = "with the markers in " + s.markers(s.scopeOf(t), nil).name.String()
		if place.Clears = c.schemaMode == recreate || c.dataMode == dropData; c.loadAside {
			place.Clears, place.Format = false, place.Format+", loaded aside"
		}
		if t.found != (table.ID{}) {
			place.Found = PlaceOf(s.server, t.found)
		}
		if t.method != executing {
			places = append(places, place)
		} else if s.server.File() != "" { // its tables are unknown, but not its disk
			places = append(places, connector.Place{Table: t.from.ID, Path: PlaceOf(s.server, table.ID{Name: "(statement)"})})
		}
	}
	return places
}

// describe returns a table that must exist.
func (s *sink) describe(ctx context.Context, conn dialect.Conn, name table.ID) (existing *dialect.Description, err error) {
	if conn != nil {
		existing, err = conn.Describe(ctx, name)
	}
	if err == nil && existing == nil {
		err = s.absent(name)
	}
	return existing, err
}

func (s *sink) absent(name table.ID) error {
	return diag.NoSuchTable.Errorf("there is no table %s in %s", name, s.server).Fix("create it, or let a new job do so with schema_save_mode = %s", createIfAbsent)
}

// Reread implements [connector.Rereader].
func (s *sink) Reread(ctx context.Context) (connector.Source, map[table.ID]table.ID, error) {
	var reads []targetRead
	as, first := map[table.ID]table.ID{}, map[table.ID]table.ID{}
	err := s.eachScope(ctx, func(ctx context.Context, sc *scope, conn dialect.Conn) error {
		for _, t := range sc.targets {
			if t.method == executing {
				return diag.NotSupported.Errorf("a sink with a query of its own cannot be read back")
			}
			if id, shared := first[t.name()]; shared {
				as[t.from.ID] = id
				continue
			}
			first[t.name()], as[t.from.ID] = t.from.ID, t.from.ID
			existing, err := s.describe(ctx, conn, t.name())
			if err != nil {
				return err
			}
			b, err := bind(t, existing, conn)
			if err != nil {
				return err
			}
			reads = append(reads, b.reread())
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	return tableSource(s.server, s.log, reads), as, nil
}
