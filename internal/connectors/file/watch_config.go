package file

import (
	"slices"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
)

type afterReading string

const (
	leaveFile  afterReading = "none"
	deleteFile afterReading = "delete"
	backUpFile afterReading = "backup"
)

// watch says how a folder is watched.
type watch struct {
	interval, quiet time.Duration
	fromLatest      bool
	rereads         bool
	after           afterReading
	backup          string
}

// watchConfig is the options that say when a table's files are read, and what becomes of them.
type watchConfig struct {
	watch
	discovery, start, onChange string
	update                     updateConfig
}

func (c *watchConfig) declare(s *option.Set) {
	option.Enum(s, &c.discovery, "discovery_mode", "With `continuous`, a streaming job watches `path` and reads each new file once.", "once", "continuous").Default("once")
	parsed(s, &c.interval, "scan_interval", "The pause between two listings of a watched path, such as `10S`, `500MS` or `PT1M`.", parseSpan).Default("10S")
	option.Enum(s, &c.start, "start_mode", "With `latest`, the files that a watched path holds when the job first starts are not read.", "earliest", "latest").Default("earliest")
	parsed(s, &c.quiet, "file_quiet_time", "How long a watched file must stay unchanged before it is read. Objects appear whole, and do not wait.", parseSpan).Default("5S")
	option.Enum(s, &c.onChange, "on_file_change", "Whether a watched file that changes after it was read is read again from its start. Either is logged.", "reread", "ignore").Default("reread")
	option.Enum(s, &c.after, "post_sync_action", "What becomes of a watched file once its rows are committed.", leaveFile, deleteFile, backUpFile).Default(string(leaveFile))
	s.String(&c.backup, "backup_path", "The directory on the same store, outside `path`, that `post_sync_action = backup` moves files to.")
	s.Unsupported("retention_max_age")
	s.Harmless("retention_check_interval", "Applies only with `retention_max_age`.")
	c.update.declare(s)
}

// parseSpan reads a length of time, in ISO 8601 or as numbers with units.
func parseSpan(text string) (time.Duration, error) {
	plain := strings.TrimPrefix(strings.ToLower(strings.ReplaceAll(text, " ", "")), "pt")
	unit := time.Duration(1)
	if days, ok := strings.CutSuffix(strings.TrimPrefix(plain, "p"), "d"); ok {
		plain, unit = days+"h", 24
	}
	const longest = 365 * 24 * time.Hour
	span, err := time.ParseDuration(plain)
	if err != nil || span < 0 || span > longest/unit {
		return 0, diag.BadOption.Errorf("%.40q is not a length of time of up to a year", text).Fix(`write it with a unit, like "10S", "500MS" or "1H"`)
	}
	return span * unit, nil
}

func (c *watchConfig) continuous() bool { return c.discovery == "continuous" }

// planWatch completes a planned table, and reports what is wrong through the options.
func (c *tableConfig) planWatch(in *input) {
	s, w := c.set, c.watch.watch
	if !c.watch.continuous() {
		if w.after != leaveFile {
			s.Report("post_sync_action", diag.BadOption.Errorf("post_sync_action needs discovery_mode = continuous").Fix("set that in a streaming job, or remove this"))
		}
		return
	}
	if w.interval == 0 {
		s.Report("scan_interval", diag.BadOption.Errorf("scan_interval must be more than zero"))
	}
	if len(in.declared.Columns) == 0 {
		s.Report("schema", diag.MissingOption.Errorf("a watched folder needs a schema, since it may be empty when the job starts or is restored").
			Fix("declare the columns to read: schema { fields { id = bigint } }"))
	}
	if w.after == backUpFile && !s.Has("backup_path") {
		s.Report("post_sync_action", diag.MissingOption.Errorf(`post_sync_action = backup needs the option "backup_path"`))
	} else if w.after == backUpFile {
		if w.backup = absolute(s, "backup_path", w.backup, in.store); strings.HasPrefix(w.backup+"/", in.listing.prefix()) {
			s.Report("backup_path", diag.OverlappingPaths.Errorf("backup_path is inside path, so its files would be read again").Fix("name a directory beside it"))
		}
	}
	w.fromLatest, w.rereads = c.watch.start == "latest", c.watch.onChange == "reread"
	in.watch, in.cuts, in.projects = &w, false, true
}

// watchedKeys returns the partitions that the job itself names: in path, or in read_columns.
func (c *tableConfig) watchedKeys(in *input) []string {
	keys, _ := partitionsOf(in.listing.root)
	for _, name := range c.readColumns {
		if indexOf(slices.Concat(in.declared.Names(), keys), name) < 0 {
			keys = append(keys, name)
		}
	}
	return keys
}

func (s *source) watches() bool {
	return slices.ContainsFunc(s.inputs, func(in *input) bool { return in.watch != nil })
}

// Snapshot implements [connector.Snapshotter]: the files that are there now.
func (s *source) Snapshot() connector.Source {
	if !s.watches() {
		return s
	}
	once := &source{byTable: map[string]*input{}, lanes: s.lanes, log: s.log}
	for _, watched := range s.inputs {
		in := *watched
		in.watch = nil
		once.inputs, once.byTable[in.id.Table] = append(once.inputs, &in), &in
	}
	return once
}
