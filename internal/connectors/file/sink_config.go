package file

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert-sync/culvert/internal/charset"
	"github.com/culvert-sync/culvert/internal/compress"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/delimited"
	"github.com/culvert-sync/culvert/internal/format/excel"
	"github.com/culvert-sync/culvert/internal/format/parquet"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/format/xml"
	"github.com/culvert-sync/culvert/internal/option"
)

// sinkConfig is a sink's options for one table.
type sinkConfig struct {
	set     *option.Set
	access  access
	path    string
	tmpPath string
	format  fileFormat
	spec    formatSpec // of format, once the options are checked
	modes   saveModes

	dialect   delimited.Options
	quoteMode string
	encoding  charset.Charset
	parquet   parquet.Options
	excel     excel.Options
	xml       xml.Options
	merge     bool // the two rows of an update

	columns             []string
	partitionBy         []string
	partitionExpression string
	keepPartitions      bool

	expression    string
	timeFormat    *scalar.Pattern
	extension     string
	transactional bool
	batchSize     int
	single        bool
	createEmpty   bool
	amends        bool
}

func (c *sinkConfig) Declare(s *option.Set) {
	c.set = s
	c.access.declare(s)
	s.String(&c.path, "path", "The directory to write to.").Required().Escape(escape)
	declareFormat(s, &c.format, "The format of the files.", formatNames(false)).Default(string(csvFormat))
	s.Strings(&c.columns, "sink_columns", "The columns to write, in this order. Case is ignored.")
	option.Enum(s, &c.modes.schema, "schema_save_mode", "What to do with the directory when the job first starts. `RECREATE_SCHEMA` empties it.",
		createSchema, recreateSchema, requireSchema, ignoreSchema).Default(string(createSchema))
	option.Enum(s, &c.modes.data, "data_save_mode", "What to do with the directory's contents when the job first starts. `DROP_DATA` deletes them all, in every partition.",
		appendData, dropData, refuseData).Default(string(appendData))
	s.String(&c.tmpPath, "tmp_path", "Where files wait until they are published, instead of a hidden directory in `path`. It must survive as long as the job may be restored.").Escape(escape)
	c.declareText(s)
	c.declareParquet(s)
	c.declarePartitions(s)
	c.declareNames(s)
	c.declareFormats(s)
	s.Check(c.check)
}

func (c *sinkConfig) declareText(s *option.Set) {
	s.String(&c.dialect.FieldDelimiter, "field_delimiter", "What separates fields: by default a comma in csv, and U+0001 in text.")
	s.String(&c.dialect.RowDelimiter, "row_delimiter", "What ends each row in csv, text and json. By default LF.")
	s.Bool(&c.dialect.Header, "enable_header_write", "Starts every csv or text file with the names of its columns.").Default("false")
	option.Enum(s, &c.quoteMode, "csv_string_quote_mode", "Which strings csv quotes. With `NONE`, a value that needs quotes is an error.",
		"MINIMAL", "ALL", "NONE").Default("MINIMAL")
	declareNullFormat(s, &c.dialect.NullFormat)
	declareEncoding(s, &c.encoding, "The Java name of the encoding of csv, text, json and xml. By default UTF-8.")
	declareFormats(s, &c.dialect.Formats, "For csv, text and xml. In Excel it is how the cells are shown.")
}

func (c *sinkConfig) declareFormats(s *option.Set) {
	s.String(&c.excel.Sheet, "sheet_name", "The name of the Excel sheet.").Default("Sheet1")
	s.Int(&c.excel.MaxRows, "sheet_max_rows", "The most rows in a sheet, with its header. Further rows go to further sheets.").Default(strconv.Itoa(excel.MaxRows)).Min(2).Max(excel.MaxRows)
	s.Harmless("max_rows_in_memory", "A workbook is written as a stream.")
	s.String(&c.xml.RootTag, "xml_root_tag", "The name of the root element of XML.").Default("RECORDS")
	s.String(&c.xml.RowTag, "xml_row_tag", "The name of each row's element.").Default("RECORD")
	declareLayout(s, &c.xml.Layout, "Writes a row's fields as its attributes, and not as its child elements.")
	s.Bool(&c.merge, "merge_update_event", "In the change formats, writes an update as one event, and not as a delete and an insert.").Default("false")
}

func (c *sinkConfig) declareParquet(s *option.Set) {
	option.Enum(s, &c.parquet.Codec, "compress_codec", "The compression of Parquet. Formats that are text take `gzip` and `zstd`.",
		parquet.None, parquet.Snappy, parquet.Gzip, parquet.Zstd, parquet.LZ4, parquet.Brotli).Default(string(parquet.None)).Later("lzo", "zlib")
	option.Enum(s, &c.parquet.Unit, "parquet_timestamp_unit", "What Parquet counts times and timestamps in. By default microseconds, or nanoseconds in a column that is declared finer.",
		parquet.Millis, parquet.Micros, parquet.Nanos)
	s.Bool(&c.parquet.TimestampsAsInt96, "parquet_avro_write_timestamp_as_int96", "Stores top-level timestamps as INT96.").Default("false")
	s.Strings(&c.parquet.Int96Columns, "parquet_avro_write_fixed_as_int96", "Columns of 12 bytes to store as INT96.")
}

func (c *sinkConfig) declarePartitions(s *option.Set) {
	s.Strings(&c.partitionBy, "partition_by", "The columns whose values choose a row's directory. Case is ignored.")
	s.String(&c.partitionExpression, "partition_dir_expression", "The directory below `path`, where `${k0}` and `${v0}` are the first partition column's name and value. By default `${k0}=${v0}/${k1}=${v1}` and so on.").
		Placeholders(partitionPlaceholder.MatchString).Escape(escape)
	s.Bool(&c.keepPartitions, "is_partition_field_write_in_file", "Keeps the partition columns in the files too.").Default("false")
	s.Harmless("have_partition", "`partition_by` alone turns partitioning on, as in SeaTunnel.")
}

func (c *sinkConfig) declareNames(s *option.Set) {
	// It comes first, since the expression may use it as a placeholder.
	parsed(s, &c.timeFormat, "filename_time_format", "The Java pattern of `${now}`, in the local zone.", scalar.CompilePattern).Default("yyyy.MM.dd")
	s.String(&c.expression, "file_name_expression", "The start of each file's name. It may use `${transactionId}`, `${now}` and `${uuid}`.").
		Default("${transactionId}").Escape(escape).Placeholders(func(name string) bool {
		return name == "transactionId" || name == "now" || name == "uuid" || c.timeFormat != nil && name == c.timeFormat.String()
	})
	s.String(&c.extension, "filename_extension", "Replaces the ending that the codec and format give; the dot is optional.").Escape(escape)
	s.Bool(&c.transactional, "is_enable_transaction", "Demands `${transactionId}` in `file_name_expression`. Files are published exactly once either way.").Default("true")
	s.Int(&c.batchSize, "batch_size", "How many rows of a table a lane writes, over all partitions, before it starts new files.").Default("1000000").Min(1)
	s.Bool(&c.single, "single_file_mode", "Writes one file for each lane and partition, without a part number. Not for jobs that stream or set `checkpoint.interval`.").Default("false")
	s.Bool(&c.createEmpty, "create_empty_file_when_no_data", "Writes a file without rows for a table that has got none when the job ends.").Default("false")
	s.Harmless("custom_filename", "`file_name_expression` applies whatever this says, as in SeaTunnel.")
}

func (c *sinkConfig) check() {
	c.spec = c.format.spec()
	c.expression = cmp.Or(c.expression, "${transactionId}")
	if c.transactional && !strings.Contains(c.expression, "transactionId") {
		c.set.Report("file_name_expression", diag.BadOption.Errorf("file_name_expression lacks ${transactionId}, so each run would replace the files of the one before").
			Fix("add ${transactionId} to it, or allow that with is_enable_transaction = false"))
	}
	if slices.Contains(strings.FieldsFunc(c.expression, func(r rune) bool { return r == '/' || r == '\\' }), "..") {
		c.set.Report("file_name_expression", diag.BadOption.Errorf("file_name_expression leads out of path").Fix("name the directory in path"))
	}
	switch codec := c.parquet.Codec; {
	case c.spec.compressed == eachPage || codec == parquet.None:
	case c.spec.compressed == noPart:
		c.set.Report("compress_codec", diag.BadOption.Errorf("compress_codec: %s files cannot be compressed", c.format).Fix("remove it"))
	case codec != parquet.Gzip && codec != parquet.Zstd:
		c.set.Report("compress_codec", diag.NotSupported.Errorf("compress_codec: %s is only for parquet", codec).Fix("use gzip or zstd"))
	}
	if c.merge = c.merge && c.format.changes(); c.merge && !c.encoding.IsUTF8() {
		c.set.Report("encoding", diag.NotSupported.Errorf("merge_update_event with an encoding other than UTF-8 is not supported yet").Fix("remove one of them"))
	}
	c.placement().suit(c)
}

var (
	codecEndings = map[parquet.Codec]string{parquet.Snappy: ".snappy", parquet.Gzip: ".gz", parquet.Zstd: ".zstd", parquet.LZ4: ".lz4", parquet.Brotli: ".br"}
	quoteModes   = map[string]delimited.QuoteMode{"MINIMAL": delimited.QuoteMinimal, "ALL": delimited.QuoteAll, "NONE": delimited.QuoteNone}
)

func (c *sinkConfig) naming() naming {
	ending := c.formatEnding()
	if c.spec.compressed == eachPage && c.extension == "" {
		ending = codecEndings[c.parquet.Codec] + ending
	}
	return naming{
		expression: c.expression, single: c.single, amends: c.amends, timeFormat: c.timeFormat,
		ending: ending,
	}
}

// formatEnding is what the names of its files end with, whatever the codec of Parquet.
func (c *sinkConfig) formatEnding() string {
	return cmp.Or(dotted(c.extension), c.spec.ending+c.codec().Ending())
}

// codec is what compresses a file as a whole.
func (c *sinkConfig) codec() compress.Codec {
	if c.spec.compressed == eachPage {
		return compress.None
	}
	return compress.Codec(c.parquet.Codec)
}

// amend keeps the sink from replacing or removing what an earlier job wrote.
func (c *sinkConfig) amend() {
	c.modes, c.createEmpty, c.amends = saveModes{createSchema, appendData}, false, true
}
