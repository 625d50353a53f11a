package file

import (
	"context"

	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
)

// fileFormat is a value of file_format_type.
type fileFormat string

// formatSpec is how a format plugs into the source and the sink. Each is in a
// file of its own, and has a line in [formatSpecs].
type formatSpec struct {
	name   fileFormat
	ending string // of the files that the sink writes
	// entries are the endings that it has in an archive. Without any, no file is unpacked.
	entries     []string
	zipped      bool // its files are zip archives themselves
	needsSchema bool
	// takes names the options that it heeds, of those that the source warns of as idle.
	takes []string
	// check, if set, reports options of the source that are missing or idle.
	check func(c *tableConfig)
	// describe is set if files hold their own columns, and takes those of the first.
	describe func(c *tableConfig, ctx context.Context, in *input, first rawPath) error
	// fits, if set, fails if the chosen columns cannot be read from the first file.
	fits func(ctx context.Context, in *input, first rawPath) error
	// read readies the reading, and fails if the options are not sound. It is nil
	// if the format is only written.
	read func(c *tableConfig, in *input) (readContents, error)
	// cut is set if a file can be divided, and returns nil for one that cannot.
	cut func(in *input, f *openFile) (cutter, error)
	// write readies the writing, and reports what keeps a table from being written.
	write func(c *sinkConfig, t *table.Table) newFormat
	// placement, if set, puts rows into files in another way than [byPartition].
	placement  placement
	compressed compressed
	// columnar is set if a file is written in groups of rows, which a begun one holds in memory.
	// It cannot be without columns, nor take back a part of a row, so it returns what finds
	// the rows that the file would refuse, as a [*format.RecordError].
	columnar func(c *sinkConfig, t *table.Table) (screen func(*table.Batch) error)
	// reread suits a source's options to what the sink wrote. It is nil if that holds no rows.
	reread func(c *sinkConfig, reading *tableConfig) error
}

// compressed is what compress_codec compresses.
type compressed uint8

const (
	wholeFile compressed = iota
	eachPage
	noPart
)

// readContents sends the rows of a file or an archive's entry, from a position up to an offset.
type readContents func(g *reading, ctx context.Context, f *openFile, from within, to int64) error

func formatSpecs() []formatSpec {
	return append([]formatSpec{csvSpec(), textSpec(), jsonSpec(), parquetSpec(), excelSpec(), xmlSpec(), binarySpec()}, changeSpecs()...)
}

// spec returns the zero value if the option is missing or wrong.
func (f fileFormat) spec() formatSpec {
	for _, spec := range formatSpecs() {
		if spec.name == f {
			return spec
		}
	}
	return formatSpec{}
}

// formatNames returns the formats that are read, or those that are written.
func formatNames(read bool) (names []fileFormat) {
	for _, spec := range formatSpecs() {
		if spec.read != nil || !read {
			names = append(names, spec.name)
		}
	}
	return names
}

func declareFormat(s *option.Set, into *fileFormat, help string, names []fileFormat) *option.Option {
	return option.Enum(s, into, "file_format_type", help, names...).Later("orc", "markdown", "pdf", "word")
}

// planFormat readies the reading, and fails if the format's options are not sound.
func (c *tableConfig) planFormat(in *input) (err error) {
	in.unpacking = c.unpacking
	in.cuts = in.cuts && in.format.cut != nil
	in.contents, err = in.format.read(c, in)
	return err
}
