// Package postgres is the Postgres-CDC source. It reads a logical replication slot
// through pgoutput, from PostgreSQL 10 and later.
package postgres

import (
	"cmp"
	_ "embed"
	"regexp"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/cdc"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	jdbc "github.com/culvert-sync/culvert/internal/connectors/jdbc/postgres"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

//go:embed source.md
var notes string

// The values of startup.mode that take no snapshot.
const (
	earliest        = "earliest"
	latest          = "latest"
	committedOffset = "committed-offset"
)

// Source returns the Postgres-CDC source.
func Source() connector.SourcePlugin {
	return cdc.Source(cdc.Dialect{
		Info:         connector.Info{Name: "Postgres-CDC", Summary: "Reads PostgreSQL tables, and then follows their changes.", Notes: notes},
		Jdbc:         jdbc.Dialect,
		StartupModes: []string{earliest, latest, committedOffset},
		StopModes:    []string{latest},
		Connector:    "postgresql",
		ServerName:   "postgres_cdc_source",
		SparseOption: "require-replica-identity-full",
		FullRows:     func(id table.ID) string { return "run " + identityFull(id) },
		New:          func() cdc.Config { return &config{} },
	})
}

type config struct {
	set  *option.Set
	slot string
}

func (c *config) Declare(s *option.Set) {
	c.set = s
	s.String(&c.slot, "slot.name", "The replication slot, which is created if there is none. Each job needs its own.").Default("seatunnel")
	s.Harmless("decoding.plugin.name", "The log is always read through `pgoutput`.")
	s.Harmless("schema-names", "The names of the tables say which schemas are read.").Alias("schema-name")
	s.Harmless("server-time-zone", "A `timestamptz` is read as an instant.")
}

func (c *config) Adjust(*dialect.Settings) {}

// The values of publication.autocreate.mode.
const (
	filtered  = "filtered"
	allTables = "all_tables"
	disabled  = "disabled"
)

var slotName = regexp.MustCompile(`^[a-z0-9_]{1,63}$`)

func (c *config) Open(s cdc.Setup) cdc.Database {
	d := &database{
		Setup: s, slot: cmp.Or(s.Debezium("slot.name"), c.slot), publication: s.Debezium("publication.name"),
		autocreate: strings.ToLower(cmp.Or(s.Debezium("publication.autocreate.mode"), filtered)),
	}
	if d.name = s.Server.Resolve(table.ID{}).Database; len(s.Databases) > 0 {
		d.name = s.Databases[0]
	}
	if !slotName.MatchString(d.slot) {
		c.set.Report("slot.name", diag.BadOption.Errorf("%.80q cannot name a replication slot", d.slot).Fix("use up to 63 lower-case letters, digits and underscores"))
	}
	if len(d.publication) > longestName {
		c.set.Report("debezium", diag.BadOption.Errorf("publication.name is longer than %d bytes", longestName))
	}
	if d.autocreate != filtered && d.autocreate != allTables && d.autocreate != disabled {
		c.set.Report("debezium", diag.BadOption.Errorf("publication.autocreate.mode cannot be %q", d.autocreate).Fix("use filtered, all_tables or disabled"))
	}
	if s.Startup == committedOffset && !c.set.Has("slot.name") {
		c.set.Report("startup.mode", diag.MissingOption.Errorf("startup.mode = committed-offset needs slot.name").Fix("name the slot to go on from"))
	}
	return d
}

const longestName = 63

// database implements [cdc.Database].
type database struct {
	cdc.Setup
	name string
	slot string
	// publication is empty unless the job names one.
	publication, autocreate string
	warned                  sync.Map // of table ids
}

func (d *database) Scope() string { return d.name }

func (d *database) Show(at cdc.Position) string { return string(at) }

func quote(name string) string { return pgx.Identifier{name}.Sanitize() }

func qualified(id table.ID) string { return quote(id.Schema) + "." + quote(id.Name) }

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// shown spells a table in a statement for people to run. After a dot, even a keyword is a name.
func shown(id table.ID) string {
	if id.Schema == "public" && plainName.MatchString(id.Name) {
		return "public." + id.Name
	}
	return qualified(id)
}

func identityFull(id table.ID) string { return "ALTER TABLE " + shown(id) + " REPLICA IDENTITY FULL" }
