package cdc

import (
	"context"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/split"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// Plan implements [connector.SourceConfig].
func (c *config) Plan(ctx context.Context, env connector.SourceEnv) (connector.Source, error) {
	server := c.server(env)
	if server == nil {
		return nil, nil
	}
	s := &source{config: c, server: server, env: env, byName: map[string]*input{}, follows: c.startup != SnapshotOnly}
	for _, name := range c.names {
		id, err := server.ParsePath(name)
		if err != nil {
			c.set.Report("table-names", diag.From(err, diag.BadOption))
			return nil, nil
		}
		s.named = append(s.named, id)
	}
	s.db = c.own.Open(Setup{
		Server: server, Startup: c.startup, Stop: c.stop, ExactlyOnce: c.exactlyOnce, Databases: c.databases,
		Debezium: c.property, Matches: s.matches, Log: env.Log,
	})
	s.readProperties()
	switch {
	case s.db == nil:
		return nil, nil
	case env.Offline:
		return nil, connector.ErrOffline
	}
	session := dialect.Session{Server: server}
	defer session.Close()
	if err := session.Do(ctx, s.db.Scope(), func(conn dialect.Conn) error { return s.findTables(ctx, conn) }); err != nil {
		return nil, diag.From(err, diag.StatementFailed).At(c.set.Pos("url"))
	}
	return s, nil
}

// server parses the URL. It reports any problem, and then returns nil.
func (c *config) server(env connector.SourceEnv) dialect.Server {
	d, settings := c.dialect.Jdbc, c.settings
	if scheme, isJDBC := dialect.SchemeOf(c.url); !isJDBC || !d.Serves(scheme) {
		c.set.Report("url", diag.BadURL.Errorf("the URL does not start with jdbc:%s:", d.Schemes[0]))
		return nil
	}
	settings.Native = env.Native && c.format != debeziumFormat
	c.own.Adjust(&settings)
	return d.Open(c.url, settings, env.Env, c.set)
}

func (s *source) readProperties() {
	s.evolve = s.evolve || !s.set.Has("schema-changes.enabled") && strings.EqualFold(s.property("include.schema.changes"), "true")
	for op := range strings.SplitSeq(s.property("skipped.operations"), ",") {
		switch op = strings.TrimSpace(op); op {
		case "c", "u", "d", "t":
			s.skipped += op
		case "", "none":
		default:
			s.set.Report("debezium", diag.BadOption.Errorf("skipped.operations: %q is not an operation", op).Fix("list some of c, u, d and t"))
		}
	}
	if strings.EqualFold(s.property("truncate.handling.mode"), "skip") || s.format == debeziumFormat {
		s.skipped += string(truncate)
	}
	if envelope := newEnvelope(s.config); s.format == debeziumFormat {
		s.envelope = envelope
	}
	s.checkProperties()
}

// matches reports whether the job's names or patterns take in a table.
func (s *source) matches(id table.ID) bool {
	if s.tablePattern == "" {
		return slices.ContainsFunc(s.named, func(name table.ID) bool { return means(name, id) })
	}
	return s.tableRule.MatchString(id.String()) && s.databaseRule.MatchString(id.Database) &&
		(len(s.databases) == 0 || slices.Contains(s.databases, id.Database)) && !dialect.IsOwn(id)
}

// means reports whether a name, which may leave out its first parts, is that of a table.
func means(name, id table.ID) bool {
	return name.Name == id.Name && (name.Schema == "" || name.Schema == id.Schema) && (name.Database == "" || name.Database == id.Database)
}

func (s *source) findTables(ctx context.Context, conn dialect.Conn) error {
	ids, subject := s.named, "table-names"
	if s.tablePattern != "" {
		all, err := s.db.Tables(ctx, conn)
		if err != nil {
			return err
		}
		example := "shop.orders"
		if len(all) > 0 {
			example = all[0].String()
		}
		if ids, subject = slices.DeleteFunc(all, func(id table.ID) bool { return !s.matches(id) }), "table-pattern"; len(ids) == 0 {
			s.set.Report(subject, diag.NoSuchTable.Errorf("no table matches %q", s.tablePattern).Fix("the pattern must match whole names, such as %s", example))
		}
	}
	for _, id := range ids {
		if id.Database == "" && len(s.databases) > 0 {
			id.Database = s.databases[0]
		}
		version, err := s.db.Describe(ctx, conn, s.server.Resolve(id), func(warning *diag.Error) { s.set.Report(subject, warning) })
		switch {
		case diag.IsTransient(err) || ctx.Err() != nil:
			return err
		case err != nil:
			s.set.Report(subject, diag.From(err, diag.StatementFailed))
		case version == nil:
			s.set.Report(subject, s.noSuchTable(ctx, conn, id))
		case s.byName[version.Table.ID.String()] == nil:
			s.add(version)
		}
	}
	for _, entry := range s.tableConfigs {
		if !slices.ContainsFunc(s.inputs, func(in *input) bool { return in.config == entry }) {
			entry.set.Report("table", diag.IgnoredOption.Warnf("the job follows no table %q, so this entry has no effect", entry.name))
		}
	}
	return nil
}

func (s *source) noSuchTable(ctx context.Context, conn dialect.Conn, id table.ID) *diag.Error {
	others, _ := s.db.Tables(ctx, conn) // only for the hint
	names := make([]string, len(others))
	for i, other := range others {
		names[i] = other.String()
	}
	return diag.NoSuchTable.Errorf("there is no table %q at %s", id.String(), s.server).Suggest(id.String(), names)
}

func (s *source) add(version *Version) {
	in := &input{id: version.Table.ID, name: version.Table.ID.String()}
	for _, entry := range s.tableConfigs {
		if name, err := s.server.ParsePath(entry.name); err == nil && means(name, in.id) {
			in.config = entry
		}
	}
	if in.config != nil {
		for _, name := range in.config.key {
			if version.Table.Index(name) < 0 {
				in.config.set.Report("primaryKeys", diag.BadOption.Errorf("%s has no column %q", in.name, name).Suggest(name, version.Table.Names()))
			}
		}
	}
	in.planned = in.keyed(version)
	in.splitKey = s.splitKey(in, split.Keys(s.server, version.Table))
	s.inputs, s.byName[in.name] = append(s.inputs, in), in
}

// splitKey chooses among columns of the key that the log always holds. A row then
// leaves its chunk only by getting another key, and the log shows when it does.
func (s *source) splitKey(in *input, keys []split.Key) split.Key {
	rowKey := keyOf(in.planned.Table)
	keys = slices.DeleteFunc(keys, func(k split.Key) bool {
		return !s.concurrent || slices.ContainsFunc(k.Columns, func(c table.Column) bool {
			return !c.NotNull || !slices.Contains(rowKey, c.Name) || !in.planned.holdsOld(c.Name)
		})
	})
	if in.config != nil && in.config.splitColumn != "" {
		if at := slices.IndexFunc(keys, func(k split.Key) bool { return k.Columns[0].Name == in.config.splitColumn }); at >= 0 {
			return keys[at]
		}
		in.config.set.Report("snapshotSplitColumn", diag.IgnoredOption.Warnf("%s is not split by %q, which is not a part of its key that leads an index", in.name, in.config.splitColumn).
			Fix("remove snapshotSplitColumn"))
	}
	if len(keys) == 0 {
		return split.Key{}
	}
	return keys[0]
}

// keyOf names the columns that identify a table's rows, if any do.
func keyOf(t *table.Table) []string {
	if t.PrimaryKey != nil {
		return t.PrimaryKey.Names()
	}
	return t.FirstUniqueKey().Names()
}

func (v *Version) holdsOld(column string) bool {
	return v.Identity == nil || slices.Contains(v.Identity, column)
}
