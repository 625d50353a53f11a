package file

import (
	"log/slog"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/file/store"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// sink is a planned file sink.
type sink struct {
	store     store.Store
	log       *slog.Logger
	index     int
	lanes     int
	periodic  bool
	maxMemory int
	targets   []*target
	byID      map[table.ID]*target
	unique    map[string]bool // the series whose names are not fixed
	warned    onceEach
}

// target says how one table is written.
type target struct {
	config     *sinkConfig
	input      *table.Table
	output     *table.Table // as it is in the files
	columns    []int        // of input, that make up output
	partitions partitioning
	newFormat  newFormat
	screen     func(*table.Batch) error // nil unless the format is columnar

	dir, tmp    string
	naming      naming
	series      string // the same for tables whose names could be the same
	batchSize   int
	modes       saveModes
	createEmpty bool
}

func planSink(env connector.SinkEnv, newAccess func() access) *sink {
	s := &sink{
		log: env.Log, index: env.Index, lanes: env.Lanes, periodic: env.Periodic, maxMemory: writerMemory,
		byID: map[table.ID]*target{}, unique: map[string]bool{},
	}
	stores := storeSet{env: env.Env}
	for _, input := range env.Tables {
		c := sinkConfig{access: newAccess()}
		if !env.Decode(input, &c) {
			continue
		}
		if s.store = stores.only(c.set, c.access); s.store == nil {
			break
		}
		if c.single && env.Periodic {
			c.set.Report("single_file_mode", diag.BadOption.Errorf("single_file_mode cannot be used in a job that streams or sets checkpoint.interval, since every checkpoint ends a file").
				Fix("remove one of them; a batch job can resume without checkpoint.interval"))
		}
		if env.Amend {
			c.amend()
		}
		t := c.target(input, s.store)
		s.targets = append(s.targets, t)
		s.byID[input.ID], s.unique[t.series] = t, !t.naming.fixed()
	}
	return s
}

func (s *sink) Traits() connector.SinkTraits {
	traits := connector.SinkTraits{Guarantee: connector.ExactlyOnce}
	for _, t := range s.targets {
		traits.OneCheckpoint = traits.OneCheckpoint || t.naming.single
		if t.naming.fixed() {
			// How many parts there are must not hang on timing, or running the job again
			// would replace only some of them.
			traits.Untimed = !s.periodic
			traits.Exclusive = append(traits.Exclusive, s.store.Address()+path.Join(t.dir, t.naming.expression+t.naming.ending))
		}
	}
	slices.Sort(traits.Exclusive)
	traits.Exclusive = slices.Compact(traits.Exclusive)
	return traits
}

// target plans one table, and reports what is wrong through the options.
func (c *sinkConfig) target(input *table.Table, files store.Store) *target {
	t := &target{config: c, input: input, naming: c.naming(), batchSize: c.batchSize, modes: c.modes}
	if c.single {
		t.batchSize = math.MaxInt
	}
	t.dir = absolute(c.set, "path", c.path, files)
	if t.tmp = t.dir; c.tmpPath != "" {
		t.tmp = absolute(c.set, "tmp_path", c.tmpPath, files)
	}
	t.series = folded(t.dir + "/" + t.naming.expression + t.naming.ending)
	if t.dir != "" && t.modes.clears() {
		if why := files.Protected(t.dir); why != "" {
			c.set.Report("path", protectedError(t.dir, why))
		}
	}
	// A source that found no file to take its columns from has none, and no rows.
	known := len(input.Columns) > 0
	if t.output = input; known {
		c.chooseColumns(t)
	}
	t.newFormat, t.createEmpty = c.spec.write(c, t.output), c.createEmpty
	if c.spec.columnar != nil {
		t.screen, t.createEmpty = c.spec.columnar(c, t.output), c.createEmpty && known
	}
	return t
}

// buffers reports whether a file that is begun holds memory until its end.
func (t *target) buffers() bool { return t.config.spec.columnar != nil }

func (c *sinkConfig) chooseColumns(t *target) {
	t.columns = c.find("sink_columns", c.columns, t.input)
	if len(c.columns) == 0 {
		for i := range t.input.Columns {
			t.columns = append(t.columns, i)
		}
	}
	t.partitions = c.partitioning(t.input)
	if chosen := len(t.columns); !c.keepPartitions {
		t.columns = slices.DeleteFunc(t.columns, func(i int) bool { return slices.Contains(t.partitions.columns, i) })
		if chosen > 0 && len(t.columns) == 0 {
			c.set.Report("partition_by", diag.BadOption.Errorf("partition_by leaves no column of %q to write", t.input.ID).
				Fix("set is_partition_field_write_in_file = true"))
		}
	}
	t.output = t.input.Select(t.columns)
}

// find returns the places of the columns that an option names.
func (c *sinkConfig) find(optionName string, names []string, t *table.Table) []int {
	var found []int
	for _, name := range names {
		switch i := indexOf(t.Names(), name); {
		case i < 0:
			c.set.Report(optionName, diag.BadOption.Errorf("%s: the table %q has no column %q", optionName, t.ID, name).
				Fix("its columns are %.300s", strings.Join(t.Names(), ", ")).Suggest(name, t.Names()))
		case slices.Contains(found, i):
			c.set.Report(optionName, diag.BadOption.Errorf("%s names the column %q twice", optionName, name).Fix("remove one"))
		default:
			found = append(found, i)
		}
	}
	return found
}
