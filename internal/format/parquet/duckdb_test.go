package parquet_test

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/format/parquet"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/testkit"
)

// sameAfterCopy checks that DuckDB finds the same names and values in a file and in our copy of it.
func sameAfterCopy(t *testing.T, original []byte, opts parquet.Options) {
	t.Helper()
	const query = "SELECT t::VARCHAR FROM FILE t"
	equal(t, inDuckDB(t, original, query), inDuckDB(t, write(t, opts, read(t, original, nil)...), query))
}

func TestFilesOfOtherWritersCopyExactly(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(testkit.Samples(t, "parquet"), "*.parquet"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no samples: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			data, err := os.ReadFile(path)
			must(t, err)
			sameAfterCopy(t, data, parquet.Options{Codec: parquet.Snappy})
		})
	}
}

const everyType = `SELECT i,
	i % 3 = 0 AS "Is It", (i % 256 - 128)::TINYINT AS i8, (i - 900)::SMALLINT AS i16, nullif(i % 7, 0)::INT AS "a.b",
	(255 - i % 256)::UTINYINT AS u8, (65535 - i)::USMALLINT AS u16, (4294967295 - i)::UINTEGER AS u32,
	(18446744073709551615 - i)::UBIGINT AS u64,
	((hash(i) % 4294967296)::BIGINT - 2147483648)::INT AS any32, (hash(i)::HUGEINT - 9223372036854775808)::BIGINT AS any64,
	 (i / 7 + 1)::FLOAT AS f, nullif(i % 900, 5) / -7 + 3 AS d,
	(-i / 100)::DECIMAL(9, 2) AS d9, (i * 1234567.891)::DECIMAL(18, 3) AS d18, (-i * 12345678901234567890.0123)::DECIMAL(38, 4) AS d38,
	'città ' || i % 5 AS few, md5(i::VARCHAR) AS many, unhex(md5(i::VARCHAR)) AS raw, md5(i::VARCHAR)::UUID AS id,
	(['x', 'y'])[1 + i % 2]::ENUM('x', 'y') AS choice,
	DATE '0001-01-01' + (i * 1000)::INT AS day, TIME '00:00:00' + to_microseconds(i * 12345678) AS clock,
	TIMESTAMP '1969-12-31 23:59:59' + to_microseconds(i * 999) AS us, (TIMESTAMP '1969-12-31 23:59:59' + to_milliseconds(i))::TIMESTAMP_MS AS ms,
	make_timestamp_ns(i * 1234567 - 1000000000) AS ns, TIMESTAMPTZ '2025-03-01 08:30:00+02' AS zoned,
	CASE WHEN i % 5 > 0 THEN [nullif(x, 1) FOR x IN range(i % 4)] END AS list,
	[[], NULL, [{'At': make_timestamp_ns(i), 'tags': ['a', NULL]}, NULL]] AS deep,
	CASE WHEN i % 6 > 0 THEN MAP {i: {'v': [i]}, -1: NULL} END AS dict
	FROM range(3000) t(i)`

func TestFilesOfDuckDBCopyExactly(t *testing.T) {
	for options, codec := range map[string]parquet.Codec{
		"COMPRESSION uncompressed":                parquet.None,
		"COMPRESSION snappy, ROW_GROUP_SIZE 2048": parquet.Snappy,
		"COMPRESSION gzip":                        parquet.Gzip,
		"COMPRESSION zstd, PARQUET_VERSION v2":    parquet.Zstd,
		"COMPRESSION lz4_raw, PARQUET_VERSION v2": parquet.LZ4,
		"COMPRESSION brotli":                      parquet.Brotli,
	} {
		t.Run(options, func(t *testing.T) {
			t.Parallel()
			sameAfterCopy(t, fromDuckDB(t, everyType, options), parquet.Options{Codec: codec})
		})
	}
}

func TestLogicalTypesGetTheTypeThatHoldsThem(t *testing.T) {
	data := fromDuckDB(t, `SELECT 255::UTINYINT, 65535::USMALLINT, 4294967295::UINTEGER, 18446744073709551615::UBIGINT,
		'00112233-4455-6677-8899-aabbccddeeff'::UUID, INTERVAL '14 months 2 days 3.004 seconds', TIME '01:02:03.000004',
		TIMESTAMP_MS '1969-12-31 23:59:59.999', TIMESTAMP_NS '2025-03-01 08:30:00.000000001', TIMESTAMPTZ '2025-03-01 08:30:00+02'`, "COMPRESSION snappy")
	columns, err := open(t, data).Columns()
	must(t, err)
	var types []string
	for _, c := range columns {
		if types = append(types, c.Type.String()); c.Scale != nil {
			types = append(types, string(rune('0'+*c.Scale)))
		}
	}
	equal(t, "smallint int bigint decimal(20, 0) string string time 6 timestamp 3 timestamp 9 timestamp_tz 6", strings.Join(types, " "))
	equal(t, []string{`255 | 65535 | 4294967295 | 18446744073709551615 | "00112233-4455-6677-8899-aabbccddeeff" | "P14M2DT3.004S" | ` +
		`01:02:03.000004000 | 1969-12-31T23:59:59.999Z | 2025-03-01T08:30:00.000000001Z | 2025-03-01T06:30:00Z`}, rowsOf(t, data))
}

func TestInfiniteTimestampsSurviveACopy(t *testing.T) {
	sameAfterCopy(t, fromDuckDB(t, "SELECT unnest(['infinity', '-infinity']::TIMESTAMP[]) AS v", "COMPRESSION snappy"), parquet.Options{})
}

func TestStatisticsAreTheTrueBounds(t *testing.T) {
	original := fromDuckDB(t, "SELECT * EXCLUDE (list, deep, dict, raw) FROM ("+everyType+"), range(8) r(copy)", "COMPRESSION snappy")
	const query = "SELECT path_in_schema, stats_min_value, stats_max_value, stats_null_count FROM parquet_metadata(FILE) WHERE path_in_schema != 'choice'"
	equal(t, inDuckDB(t, original, query), inDuckDB(t, write(t, parquet.Options{}, read(t, original, nil)...), query))
}

func TestStatisticsOfAwkwardValues(t *testing.T) {
	doubles := func(values ...float64) *table.Batch {
		return batchOf(tableOf("v", table.Of(table.Double)), len(values), func(c *table.ColumnBuilder, i int) { c.AppendFloat64(values[i]) })
	}
	texts := func(values ...string) *table.Batch {
		return batchOf(tableOf("v", table.Of(table.String)), len(values), func(c *table.ColumnBuilder, i int) { c.AppendString(values[i]) })
	}
	for _, c := range []struct {
		batch *table.Batch
		want  string
	}{
		{doubles(0), "-0.0|0.0|0"},
		{doubles(-1, -2.5, -2), "-2.5|-1.0|0"},
		{doubles(1, math.NaN()), "NULL|NULL|0"},
		{doubles(1, math.Copysign(math.NaN(), -1)), "NULL|NULL|0"},
		{texts("z", "", "é"), "|é|0"},
		{texts("a", strings.Repeat("z", 5000)), "NULL|NULL|0"},
		{texts("a", strings.Repeat("m", 5000), "z"), "a|z|0"},
		{batchOf(tableOf("v", table.Of(table.Int)), 3, func(c *table.ColumnBuilder, _ int) { c.AppendNull() }), "NULL|NULL|3"},
	} {
		equal(t, []string{c.want}, inDuckDB(t, write(t, parquet.Options{}, c.batch),
			"SELECT stats_min_value, stats_max_value, stats_null_count FROM parquet_metadata(FILE)"))
	}
}

func TestMixedCaseTimestampIsWrittenAsInt96(t *testing.T) {
	original := fromDuckDB(t, `SELECT unnest(['2025-03-01 08:30:00.123456', '0001-01-01', '1969-12-31 23:59:59.999999', NULL]::TIMESTAMP[]) AS "shippedAt"`, "COMPRESSION snappy")
	opts := parquet.Options{TimestampsAsInt96: true}
	sameAfterCopy(t, original, opts)
	data := write(t, opts, read(t, original, nil)...)
	equal(t, []string{"shippedAt|INT96"}, inDuckDB(t, data, "SELECT path_in_schema, type FROM parquet_metadata(FILE)"))
	equal(t, rowsOf(t, original), rowsOf(t, data))
	columns, err := open(t, data).Columns()
	must(t, err)
	equal(t, "timestamp", columns[0].Type.String())
	equal(t, nil, columns[0].Scale)
}
