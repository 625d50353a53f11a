package file

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/file/store"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// source is a planned file source.
type source struct {
	inputs  []*input
	byTable map[string]*input
	lanes   int
	log     *slog.Logger
	warned  onceEach
}

// input says how one table is read.
type input struct {
	id      inputID
	store   store.Store
	listing *listing
	noFiles bool
	watch   *watch // nil if the files are listed once and left alone

	declared *table.Table // every column that the files have
	data     *table.Table // those that are read
	output   *table.Table
	// columns gives the place of each output column among those of data followed
	// by those of partitions, or -1 for one that nothing uses.
	columns      []int
	partitions   []table.Column
	partitionsOf func(file string) map[string]string // their values, still escaped
	partitioned  bool
	projects     bool     // the job names the columns to read
	pathKeys     []string // of the first file

	format    formatSpec
	contents  readContents
	text      *textOptions // nil unless the format is csv, text or json
	unpacking unpacking
	framing   string // the options that decide where records end
	cuts      bool
	partSize  int64 // 0 unless the job states it
}

func (s *source) Tables() []*table.Table {
	tables := make([]*table.Table, len(s.inputs))
	for i, in := range s.inputs {
		tables[i] = in.output
	}
	return tables
}

func (s *source) Traits() connector.SourceTraits {
	return connector.SourceTraits{Guarantee: connector.ExactlyOnce, Unbounded: s.watches()}
}

// Plan implements [connector.SourceConfig].
func (c *sourceConfig) Plan(ctx context.Context, env connector.SourceEnv) (connector.Source, error) {
	s := &source{byTable: map[string]*input{}, lanes: env.Lanes, log: env.Log}
	configs := c.tables
	if configs == nil {
		configs = []*tableConfig{&c.tableConfig}
	}
	var unknown error
	c.stores.env = env.Env
	for _, t := range configs {
		files := c.stores.open(t.set, t.access)
		if files == nil {
			continue
		}
		in, err := t.plan(ctx, env, files, t.access.plugin())
		switch {
		case errors.Is(err, connector.ErrOffline):
			unknown = err
		case err != nil:
			t.set.Report("path", diag.From(err, diag.FileAccess))
		case in == nil:
		case s.byTable[in.id.Table] != nil:
			t.set.Report("schema", diag.BadOption.Errorf("two entries of tables_configs are both the table %q", in.id.Table).
				Fix(`name each one: schema { table = "orders" }`))
		default:
			t.watch.update.plan(t.set, env.Env, in)
			t.planWatch(in)
			s.inputs, s.byTable[in.id.Table] = append(s.inputs, in), in
		}
	}
	return s, unknown
}

// plan returns nil if it has reported what is wrong.
func (c *tableConfig) plan(ctx context.Context, env connector.SourceEnv, files store.Store, catalog string) (*input, error) {
	root := absolute(c.set, "path", c.path, files)
	if root == "" {
		return nil, nil
	}
	in := &input{
		format: c.format.spec(), store: files, listing: c.listing(files, root), declared: c.schema.Table(env.DefaultID, catalog),
		partitioned: c.parsePartitions, projects: len(c.readColumns) > 0, cuts: c.cuts, partSize: c.partSize,
	}
	in.id = inputID{Table: in.declared.ID.String(), Path: rawPath(files.Address() + root), Format: c.format}
	in.listing.offline = env.Offline && files.Address() != ""
	first, absent, err := c.firstFile(ctx, in, env.Offline)
	if err != nil {
		return nil, err
	}
	in.noFiles = first == "" && !in.listing.watched
	switch none := len(in.declared.Columns) == 0; {
	case absent && (in.format.describe != nil || in.format.needsSchema && none):
		return nil, connector.ErrOffline
	case in.format.describe != nil && first != "":
		if err := in.format.describe(c, ctx, in, first); err != nil {
			return nil, err
		}
	case in.format.needsSchema && none && !in.noFiles:
		c.reportNoSchema()
		return nil, nil
	}
	if err := c.planFormat(in); err != nil {
		reportNamed(c.set, err)
		return nil, nil
	}
	if in.partitioned {
		in.pathKeys, _ = partitionsOf(cmp.Or(string(first), root))
		if in.listing.watched {
			in.pathKeys = c.watchedKeys(in)
		}
		in.partitionsOf = func(file string) map[string]string {
			_, values := partitionsOf(file)
			return values
		}
	}
	if err := c.chooseColumns(in, absent); err != nil {
		return nil, err
	}
	if in.format.fits != nil && first != "" {
		return in, in.format.fits(ctx, in, first)
	}
	return in, nil
}

// firstFile returns the file that gives the columns, or "" with a warning. None gives those of a
// watched table, since each restore and each worker would find another.
func (c *tableConfig) firstFile(ctx context.Context, in *input, offline bool) (first rawPath, absent bool, err error) {
	found, skipped, err := in.listing.list(ctx, 1)
	if errors.Is(err, connector.ErrOffline) {
		return "", !in.listing.watched, nil
	}
	if problem, ok := errors.AsType[*diag.Error](err); ok && offline && problem.Code == diag.FileNotFound {
		problem.Warning = true
		c.set.Report("path", problem)
		return "", true, nil
	}
	switch {
	case err != nil || in.listing.watched:
		return "", false, err
	case len(found) > 0:
		return found[0].Path, false, nil
	}
	problem := diag.NoFiles.Warnf("no file in %q matched, so %q gets no rows", in.id.Path, in.id.Table)
	if skipped > 0 {
		problem.Fix("files that are empty or that the filters leave out: %d", skipped)
	}
	c.set.Report("path", problem)
	return "", false, nil
}

// chooseColumns applies read_columns. Partition columns that it does not name
// come last.
func (c *tableConfig) chooseColumns(in *input, absent bool) error {
	all := *in.declared
	all.Columns = slices.Clone(all.Columns)
	for _, key := range in.pathKeys {
		switch {
		case !utf8.ValidString(key):
			return diag.BadEncoding.Errorf("the partition %q in the path is not UTF-8", key).Fix("rename it, or set parse_partition_from_path = false")
		case indexOf(in.declared.Names(), key) < 0:
			all.Columns = append(all.Columns, table.Column{Name: key, Type: table.Of(table.String)})
		case in.format.describe == nil:
			c.set.Report("schema", diag.ColumnNotInFile.Warnf("the column %q is in the schema, so it is read from the files and not from their path", key).
				Fix("if the files lack it, take it out of the schema; otherwise set parse_partition_from_path = false"))
		}
	}
	var chosen []int
	for _, name := range c.readColumns {
		switch i := indexOf(all.Names(), name); {
		case i < 0 && absent:
			return connector.ErrOffline // it may be a partition
		case i < 0 && in.noFiles:
		case i < 0:
			c.set.Report("read_columns", diag.BadOption.Errorf("read_columns: the table has no column %q", name).
				Fix("its columns are %.300s", strings.Join(all.Names(), ", ")).Suggest(name, all.Names()))
		case slices.Contains(chosen, i):
			c.set.Report("read_columns", diag.BadOption.Errorf("read_columns names the column %q twice", name).Fix("remove one"))
		default:
			chosen = append(chosen, i)
		}
	}
	inFile := len(in.declared.Columns)
	for i := range all.Columns {
		if (len(c.readColumns) == 0 || i >= inFile) && !slices.Contains(chosen, i) {
			chosen = append(chosen, i)
		}
	}
	in.output, in.partitions = all.Select(chosen), all.Columns[inFile:]
	in.read(func(string) bool { return true })
	return nil
}

// read says which of the output's columns are decoded.
func (in *input) read(used func(column string) bool) {
	var data []int
	for i, c := range in.declared.Columns {
		if in.output.Index(c.Name) >= 0 && used(c.Name) {
			data = append(data, i)
		}
	}
	in.data, in.columns = in.declared.Select(data), nil
	for _, c := range in.output.Columns {
		place := in.data.Index(c.Name)
		if i := slices.IndexFunc(in.partitions, func(p table.Column) bool { return p.Name == c.Name }); i >= 0 {
			place = len(data) + i
		}
		in.columns = append(in.columns, place)
	}
}

// Narrow implements [connector.Narrower].
func (s *source) Narrow(uses connector.Uses) error {
	for _, in := range s.inputs {
		in.read(func(column string) bool { return uses[in.output.ID].Columns[column] != 0 })
	}
	return nil
}
