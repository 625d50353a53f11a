package cdc

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

// Source returns the source that follows one kind of database.
func Source(d Dialect) connector.SourcePlugin {
	return connector.SourcePlugin{Info: d.Info, New: func() connector.SourceConfig { return &config{dialect: d, own: d.New()} }}
}

const debeziumFormat = "COMPATIBLE_DEBEZIUM_JSON"

// config holds the options that every dialect has.
type config struct {
	dialect Dialect
	own     Config
	set     *option.Set

	url      string
	settings dialect.Settings

	databases, names              []string
	tablePattern, databasePattern string
	tableRule, databaseRule       *regexp.Regexp
	tableConfigs                  []*tableConfig

	startup, stop           string
	splitSize               int
	concurrent, exactlyOnce bool
	strictOrder, wholeRows  bool
	reconnectFor            time.Duration

	evolve           bool
	include, exclude []string
	format           string
	debezium         []option.Entry
	asked            []string // the names in debezium that something reads
}

// tableConfig is an entry of table-names-config.
type tableConfig struct {
	set         *option.Set
	name        string
	key         []string
	splitColumn string
}

func (t *tableConfig) Declare(s *option.Set) {
	t.set = s
	s.String(&t.name, "table", "The table, named as in `table-names`.").Required()
	s.Strings(&t.key, "primaryKeys", "The columns that identify its rows, in place of its primary key.")
	s.String(&t.splitColumn, "snapshotSplitColumn", "The column to split its snapshot by. It must be part of the key, and lead an index.")
}

func (c *config) Declare(s *option.Set) {
	c.set = s
	s.String(&c.url, "url", "The JDBC URL.").Alias("base-url").Required()
	s.String(&c.settings.User, "username", "The user to log in as.").Alias("user")
	s.String(&c.settings.Password, "password", "That user's password.").Secret()
	s.Strings(&c.databases, "database-names", "The databases to look in. PostgreSQL follows the first, or else the URL's.")
	s.Strings(&c.names, "table-names", "The tables to follow: `db.table` in MySQL, `db.schema.table` in PostgreSQL.")
	s.String(&c.tablePattern, "table-pattern", "In place of `table-names`: a regular expression that a table's whole name must match.")
	s.String(&c.databasePattern, "database-pattern", "A regular expression that the database of a table in `table-pattern` must match.")
	option.Objects(s, &c.tableConfigs, "table-names-config", "Keys and split columns of single tables.")
	option.Enum(s, &c.startup, "startup.mode", "Where a new job begins. Only `initial` and `snapshot-only` read the rows that are already there.",
		append([]string{Initial, SnapshotOnly}, c.dialect.StartupModes...)...).Default(Initial)
	option.Enum(s, &c.stop, "stop.mode", "Where in the log the job ends.", append([]string{Never}, c.dialect.StopModes...)...).Default(Never)
	s.Bool(&c.exactlyOnce, "exactly_once", "Leave out every change that the snapshot already holds, so that a sink which only appends gets each once.").Default("false")
	s.Int(&c.splitSize, "snapshot.split.size", "The rows in a chunk of the snapshot. If it is not set, about 100,000, and fewer where that keeps all lanes busy.").Min(1)
	s.Bool(&c.concurrent, "enable_concurrent_read", "If false, each table's snapshot is one chunk.").Default("true")
	s.Bool(&c.strictOrder, "strict_order", "Keep the order of changes across tables too, as a target with foreign keys needs. It is slower.").Default("false")
	s.Bool(&c.evolve, "schema-changes.enabled", "Pass on added, dropped, renamed and retyped columns.").Default("false")
	s.Strings(&c.include, "schema-changes.include", "The kinds to pass on, of `add.column`, `drop.column`, `modify.column`, `change.column` and `update.columns` (all four).")
	s.Strings(&c.exclude, "schema-changes.exclude", "The kinds not to pass on.")
	option.Enum(s, &c.format, "format", "`COMPATIBLE_DEBEZIUM_JSON` gives one table of `topic`, `key` and `value`.", "DEFAULT", debeziumFormat).Default("DEFAULT")
	s.Map(&c.debezium, "debezium", "Debezium's properties. Those that have no effect here draw a warning.")
	s.Duration(&c.settings.ConnectTimeout, time.Millisecond, "connect.timeout.ms", "The longest wait for a connection; 30000 if neither this nor the URL says.").Min(0)
	s.Duration(&c.reconnectFor, time.Millisecond, "reconnect.timeout.ms", "How long to keep trying to reach a server that has gone away, before that counts as a failure of the job.").
		Default("3600000").Min(0)
	if name := c.dialect.SparseOption; name != "" {
		s.Bool(&c.wholeRows, name, "If false, a sink that does not write by key gets nulls for what the log lacks of an old row. Whole rows are asked for only where the job needs them.").Default("true")
	}
	c.own.Declare(s)

	s.Harmless("driver", "Culvert has its own drivers.")
	s.Harmless("catalog", "Columns and keys come from the database itself.")
	s.Harmless("connect.max-retries", "See `reconnect.timeout.ms`.")
	s.Harmless("connection.pool.size", "Each lane has one connection.")
	s.Harmless("snapshot.fetch.size", "Rows always stream.")
	s.Harmless("incremental.parallelism", "A log has one reader.")
	for _, name := range []string{
		"chunk-key.even-distribution.factor.lower-bound", "chunk-key.even-distribution.factor.upper-bound",
		"sample-sharding.threshold", "inverse-sampling.rate", "split.allow-sampling",
	} {
		s.Harmless(name, "Dense keys are cut by arithmetic, and others are walked while rows already flow.")
	}
	s.Check(c.check)
}

func (c *config) check() {
	switch {
	case len(c.names) == 0 && c.tablePattern == "":
		c.set.Report("table-names", diag.MissingOption.Errorf("there is nothing to follow").Fix("add table-names or table-pattern"))
	case len(c.names) > 0 && c.tablePattern != "":
		c.set.Report("table-pattern", diag.BadOption.Errorf("table-pattern cannot be used together with table-names").Fix("remove one of them"))
	}
	c.tableRule, c.databaseRule = c.pattern("table-pattern", c.tablePattern), c.pattern("database-pattern", cmp.Or(c.databasePattern, ".*"))
	if c.startup == SnapshotOnly && c.stop != Never {
		c.set.Report("stop.mode", diag.BadOption.Errorf("stop.mode cannot be used with startup.mode = snapshot-only, which reads no log").Fix("remove stop.mode"))
	}
	kinds := []string{allColumnChanges, "add.column", "drop.column", "modify.column", "change.column"}
	for name, list := range map[string][]string{"schema-changes.include": c.include, "schema-changes.exclude": c.exclude} {
		for i, kind := range list {
			if list[i] = strings.ToLower(kind); !slices.Contains(kinds, list[i]) {
				c.set.Report(name, diag.BadOption.Errorf("%s: %q is not a kind of schema change", name, kind).Fix("use %s", strings.Join(kinds, ", ")).Suggest(kind, kinds))
			}
		}
	}
}

func (c *config) pattern(name, text string) *regexp.Regexp {
	if _, err := regexp.Compile(text); err != nil {
		c.set.Report(name, diag.BadOption.Errorf("%s: %w", name, err).Fix(`write a pattern such as "shop\\.orders_.*"`))
		return nil
	}
	rule, _ := regexp.Compile("^(?:" + text + ")$")
	return rule
}

// property returns a value of the debezium block, or "".
func (c *config) property(name string) string {
	c.asked = append(c.asked, name)
	for _, e := range slices.Backward(c.debezium) {
		if e.Key == name {
			return e.Value
		}
	}
	return ""
}

// Debezium's properties that tune what Culvert does otherwise, and those that would
// change which rows or values come out. Each is a prefix.
var (
	idleProperties    = []string{"heartbeat.", "max.batch.size", "max.queue.size", "poll.interval.ms", "snapshot.locking.mode", "snapshot.fetch.size", "database.history", "tombstones.on.delete", "status.update.interval.ms", "connect.keep.alive", "include.unknown.datatypes"}
	refusedProperties = []string{"column.", "table.include.list", "table.exclude.list", "table.whitelist", "table.blacklist", "snapshot.select.statement.overrides", "message.key.columns", "transforms", "converters", "database.ssl"}
)

// checkProperties reports the properties that nothing has read.
func (c *config) checkProperties() {
	for _, e := range c.debezium {
		starts := func(prefix string) bool { return strings.HasPrefix(e.Key, prefix) }
		switch {
		case slices.Contains(c.asked, e.Key), slices.ContainsFunc(idleProperties, starts):
		case slices.ContainsFunc(refusedProperties, starts), c.format == debeziumFormat && strings.HasSuffix(e.Key, ".mode") && e.Key != "snapshot.mode":
			c.set.Report("debezium", diag.NotSupported.Errorf("the Debezium property %q is not supported yet", e.Key).
				Fix("choose tables with table-names, columns with a transform, and TLS in the URL"))
		default:
			c.set.Report("debezium", diag.IgnoredOption.Warnf("the Debezium property %q has no effect", e.Key).Fix("remove it"))
		}
	}
}

const allColumnChanges = "update.columns"

var changeKinds = map[table.Action]string{
	table.AddColumn: "add.column", table.DropColumn: "drop.column", table.RetypeColumn: "modify.column", table.RenameColumn: "change.column",
}

// passes reports whether a kind of schema change goes downstream.
func (c *config) passes(action table.Action) bool {
	lists := func(kinds []string) bool {
		return slices.Contains(kinds, allColumnChanges) || slices.Contains(kinds, changeKinds[action])
	}
	return c.format == debeziumFormat || c.evolve && (len(c.include) == 0 || lists(c.include)) && !lists(c.exclude)
}
