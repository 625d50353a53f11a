package file

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// Reread implements [connector.Rereader].
func (s *sink) Reread(ctx context.Context) (connector.Source, map[table.ID]table.ID, error) {
	from := &source{byTable: map[string]*input{}, lanes: 1, log: s.log}
	as, firsts, seriesIn := map[table.ID]table.ID{}, map[string]*target{}, map[string]int{}
	for _, t := range s.targets {
		if firsts[t.series] == nil {
			firsts[t.series] = t
			seriesIn[t.dir]++
		}
	}
	for _, t := range s.targets {
		first := firsts[t.series]
		if as[t.input.ID] = first.input.ID; first != t {
			if !first.output.RowType().Equal(t.output.RowType()) {
				return nil, nil, diag.NotSupported.Errorf("%q and %q have different columns, and their files in %q cannot be told apart", first.input.ID, t.input.ID, t.dir).
					Fix("put ${table_name} in path or in file_name_expression")
			}
			continue
		}
		in, err := s.inputOf(ctx, t)
		if err != nil {
			return nil, nil, err
		}
		if seriesIn[t.dir] > 1 {
			in.listing.pattern = t.naming.pattern()
		}
		from.inputs, from.byTable[in.id.Table] = append(from.inputs, in), in
	}
	return from, as, nil
}

// inputOf says how a table's files are read.
func (s *sink) inputOf(ctx context.Context, t *target) (*input, error) {
	c := t.config
	if strings.Contains(t.naming.name("", "", 0), "/") {
		return nil, diag.NotSupported.Errorf("files whose names make directories cannot be read back").Fix("leave / out of file_name_expression, or use partition_by")
	}
	dirs, captured := t.partitions.pattern(t.dir, t.input)
	in := &input{
		id: inputID{Table: t.input.ID.String(), Path: rawPath(t.dir), Format: c.format}, format: c.format.spec(),
		store: s.store, declared: t.output, data: t.output,
		listing: &listing{store: s.store, root: t.dir, recursive: len(t.partitions.columns) > 0, dirs: dirs, extension: c.formatEnding()},
	}
	_, err := s.store.Stat(ctx, t.dir)
	if in.noFiles = errors.Is(err, fs.ErrNotExist) || len(t.columns) == 0; err != nil && !in.noFiles {
		return nil, storeError(err)
	}
	if !in.noFiles {
		if err := c.planReading(in); err != nil {
			return nil, err
		}
	}

	// The columns keep the order that they came in. Files only grow, so no key is kept.
	var written []int
	for i, column := range t.input.Columns {
		if at := slices.Index(t.columns, i); at >= 0 {
			written, in.columns = append(written, i), append(in.columns, at)
		} else if slices.Contains(captured, i) && column.Type.Kind != table.Bytes && !column.Type.Kind.Nested() {
			written, in.columns = append(written, i), append(in.columns, len(t.columns)+len(in.partitions))
			in.partitions = append(in.partitions, column)
		}
	}
	in.output = &table.Table{ID: t.input.ID, Catalog: c.access.plugin()}
	for _, i := range written {
		in.output.Columns = append(in.output.Columns, table.Column{Name: t.input.Columns[i].Name, Type: t.input.Columns[i].Type})
	}
	in.partitionsOf = func(file string) map[string]string { return capture(dirs, file, captured, t.input) }
	return in, nil
}

// planReading sets up the reading of files as the sink writes them.
func (c *sinkConfig) planReading(in *input) error {
	if in.format.reread == nil {
		return diag.NotSupported.Errorf("%s files cannot be read back as rows", c.format)
	}
	reading := tableConfig{format: c.format, textConfig: textConfig{dialect: c.dialect, encoding: c.encoding}}
	reading.unpacking.ratio = math.MaxInt64
	if err := in.format.reread(c, &reading); err != nil {
		return err
	}
	return reading.planFormat(in)
}

// capture returns the escaped values that a file's directory holds, by column name.
func capture(dirs *regexp.Regexp, file string, columns []int, t *table.Table) map[string]string {
	values := map[string]string{}
	if match := dirs.FindStringSubmatch(dirOf(file)); match != nil {
		for i, column := range columns {
			values[t.Columns[column].Name] = match[i+1]
		}
	}
	return values
}
