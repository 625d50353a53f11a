// Package mysql is the CDC dialect for MySQL 8 and MariaDB, which follows the binlog.
package mysql

import (
	_ "embed"
	"math"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/cdc"
	"github.com/culvert-sync/culvert/internal/connectors/cdc/mysql/binlog"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	jdbc "github.com/culvert-sync/culvert/internal/connectors/jdbc/mysql"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

//go:embed source.md
var notes string

// The values of startup.mode and stop.mode that the core leaves to the dialect.
const (
	earliest  = "earliest"
	latest    = "latest"
	specific  = "specific"
	timestamp = "timestamp"
)

// Source returns the MySQL-CDC source.
func Source() connector.SourcePlugin { return cdc.Source(binlogDialect) }

var binlogDialect = cdc.Dialect{
	Info:         connector.Info{Name: "MySQL-CDC", Summary: "Reads MySQL or MariaDB tables, and then follows their changes in the binlog.", Notes: notes},
	Jdbc:         jdbc.Dialect,
	StartupModes: []string{earliest, latest, specific, timestamp},
	StopModes:    []string{latest, specific},
	Connector:    "mysql",
	ServerName:   "mysql_binlog_source",
	Doubts:       true,
	FullRows:     func(table.ID) string { return "SET GLOBAL binlog_row_image = 'FULL'" },
	New:          func() cdc.Config { return &config{} },
}

type config struct {
	set         *option.Set
	serverIDs   string
	replicaID   uint32 // 0 to have one chosen
	narrowInts  bool
	zone        string
	start, stop offsetOptions
	startGTIDs  string
	startMillis int64
}

type offsetOptions struct {
	file string
	pos  int64
}

func (o offsetOptions) position() binlog.Position {
	return binlog.Position{File: o.file, Offset: uint64(max(o.pos, binlog.FirstOffset))}
}

func (c *config) Declare(s *option.Set) {
	c.set = s
	s.String(&c.serverIDs, "server-id", "The id that the job has among the server's replicas, such as `5400`. Of a range, such as `5400-5408`, only the first is used. By default each job draws its own.")
	s.String(&c.zone, "server-time-zone", "The zone that `TIMESTAMP` values are shown in, such as `Asia/Shanghai`. By default it is the URL's `serverTimezone`, or else UTC. The instant is the same in any.")
	s.Bool(&c.narrowInts, "int_type_narrowing", "Read `tinyint(1)` as boolean.").Default("true")
	s.String(&c.start.file, "startup.specific-offset.file", "The binlog file in which `startup.mode = specific` starts.")
	s.Int64(&c.start.pos, "startup.specific-offset.pos", "The offset in it. If that is inside a transaction, the whole transaction is read.").Min(0)
	s.String(&c.startGTIDs, "startup.specific-offset.gtid-set", "The transactions that `startup.mode = specific` leaves out. It outranks the file and the offset.")
	s.Unsupported("startup.specific-offset.skip-events", "0")
	s.Unsupported("startup.specific-offset.skip-rows", "0")
	s.Int64(&c.startMillis, "startup.timestamp", "Where `startup.mode = timestamp` starts, in milliseconds since 1970.").Min(0)
	s.String(&c.stop.file, "stop.specific-offset.file", "The binlog file in which `stop.mode = specific` stops.")
	s.Int64(&c.stop.pos, "stop.specific-offset.pos", "The offset in it. Each transaction that starts before it is read.").Min(0)
	s.Check(c.readServerIDs)
	s.Check(func() {
		if jdbc.CheckZone(c.zone) != "" {
			s.Report("server-time-zone", diag.BadOption.Errorf("server-time-zone cannot be %.60q", c.zone).Fix("write a zone such as UTC, Asia/Shanghai or GMT+8"))
		}
	})
}

func (c *config) readServerIDs() {
	if c.serverIDs == "" {
		return
	}
	first, last, isRange := strings.Cut(c.serverIDs, "-")
	if !isRange {
		last = first
	}
	from, fromErr := strconv.ParseUint(strings.TrimSpace(first), 10, 32)
	to, toErr := strconv.ParseUint(strings.TrimSpace(last), 10, 32)
	if c.replicaID = uint32(from); fromErr != nil || toErr != nil || from == 0 || to < from {
		c.set.Report("server-id", diag.BadOption.Errorf("server-id cannot be %.40q", c.serverIDs).
			Fix("write a number from 1 to %d, or a range such as 5400-5408", uint32(math.MaxUint32)))
	}
}

func (c *config) Adjust(s *dialect.Settings) {
	if s.NarrowInts = c.narrowInts; c.zone != "" {
		s.Properties = append(s.Properties, option.Entry{Key: "serverTimezone", Value: c.zone})
	}
}

func (c *config) Open(s cdc.Setup) cdc.Database {
	c.belong("startup.mode", specific, s.Startup, c.startGTIDs == "", "startup.specific-offset.file", "startup.specific-offset.pos")
	c.belong("startup.mode", specific, s.Startup, false, "startup.specific-offset.gtid-set")
	c.belong("startup.mode", timestamp, s.Startup, true, "startup.timestamp")
	c.belong("stop.mode", specific, s.Stop, true, "stop.specific-offset.file", "stop.specific-offset.pos")
	return &database{Setup: s, config: c, mapper: jdbc.MapperOf(s.Server)}
}

// belong checks the options that go with one value of a mode.
func (c *config) belong(mode, value, chosen string, required bool, names ...string) {
	for _, name := range names {
		switch given := c.set.Has(name); {
		case chosen == value && required && !given:
			c.set.Report(mode, diag.MissingOption.Errorf("%s = %s needs %s", mode, value, name))
		case chosen != value && given:
			c.set.Report(name, diag.IgnoredOption.Warnf("%s has no effect unless %s = %s", name, mode, value))
		}
	}
}

// database is a [cdc.Database].
type database struct {
	cdc.Setup
	*config
	mapper jdbc.Mapper
	// surveyed is the server that was reached last, and followed the one whose log is read.
	surveyed, followed atomic.Pointer[server]
	// unversioned is set if a table's engine has no consistent reads.
	unversioned atomic.Bool
}

func (d *database) Scope() string { return "" }
