package file

import (
	"slices"
	"testing"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
	"github.com/culvert-sync/culvert/internal/testkit"
)

// holds checks that reading a sink back gives these rows, each in its table.
func (r *rig) holds(s *sink, want ...*table.Batch) {
	r.Helper()
	source, _, err := s.Reread(r.Context())
	must(r, err)
	chunks, err := r.chunks(source, r.splits(source)...)
	must(r, err)
	lines := func(batches []*table.Batch) (all []string) {
		for _, b := range batches {
			for _, row := range tabletest.Rows(b) {
				all = append(all, b.Table.ID.Name+": "+row)
			}
		}
		return slices.Sorted(slices.Values(all))
	}
	equal(r, lines(batchesOf(chunks)), lines(want))
}

func TestSinkReadsBackWhatItWrote(t *testing.T) {
	g := tabletest.NewGenerator(1)
	g.Plain = true
	b := g.Batch(tabletest.AllTypes(), 100)
	for _, options := range []string{
		`file_format_type = csv, enable_header_write = true, field_delimiter = ";", date_format = "dd/MM/yyyy", encoding = UTF-16`,
		`file_format_type = text, enable_header_write = true, null_format = "\\N", filename_extension = dat`,
		`file_format_type = json, date_format = "yyyy-dd-MM"`,
		`file_format_type = parquet, compress_codec = zstd, batch_size = 30`,
	} {
		r, block := newRig(t), `path = "@/k=v/out", `+options
		r.holds(r.sink(block, b.Table))
		r.write(block, b)
		r.put("k=v/out/README.md", "notes", "k=v/out/.hidden.csv", "x", "k=v/out/bad/rows.json", "x")
		r.holds(r.sink(block, b.Table), b)
	}
}

func TestPartitionColumnsComeBackInTheirOwnTypes(t *testing.T) {
	for _, options := range []string{
		"",
		"is_partition_field_write_in_file = true",
		`partition_dir_expression = "/${v0}/${v1}-${v2}/at (${v3})"`,
	} {
		r := newRig(t)
		in := r.table("t", "depot = string, id = int, day = date, n = bigint, at = timestamp")
		b := r.batch(in, `"a/b=c", 1, "2025-03-01", -5, "2025-03-01 08:30:00"`, `null, 2, null, null, null`, `"", 3, "infinity", 7, "2025-03-01 08:30:00.5"`)
		block := `path = "@/out", partition_by = [depot, day, n, at], ` + options
		r.write(block, b)
		r.holds(r.sink(block, in), b)
	}
}

func TestTablesThatShareADirectoryAreToldApartByName(t *testing.T) {
	for _, options := range []string{
		`file_name_expression = "${table_name}_${now}_${transactionId}"`,
		`file_name_expression = "${table_name}", is_enable_transaction = false`,
		`file_name_expression = "${table_name}", is_enable_transaction = false, single_file_mode = true`,
	} {
		r := newRig(t)
		a, b := r.batch(r.table("t", "id = int"), "1"), r.batch(r.table("t_1", "note = string"), `"x"`)
		block := `path = "@/out", ` + options
		r.write(block, a, b)
		r.holds(r.sink(block, a.Table, b.Table), a, b)

		r.amend, r.job.ID = true, 8
		r.write(block+", data_save_mode = DROP_DATA", a)
		r.holds(r.sink(block, a.Table, b.Table), a, a, b)
	}
}

func TestTablesThatShareTheirFilesAreReadAsTheFirst(t *testing.T) {
	r := newRig(t)
	a, b := r.table("a", "id = int"), r.table("b", "id = int")
	r.write(`path = "@/out"`, r.batch(a, "1"), r.batch(b, "2"))
	s := r.sink(`path = "@/out"`, a, b)
	r.holds(s, r.batch(a, "1", "2"))
	_, as, _ := s.Reread(t.Context())
	equal(t, as, map[table.ID]table.ID{a.ID: a.ID, b.ID: a.ID})

	_, _, err := r.sink(`path = "@/out"`, a, r.table("c", "note = string")).Reread(t.Context())
	refused(t, err, diag.NotSupported, "cannot be told apart")
}

func TestValuesBeyondTheCalendarSurviveEveryFormat(t *testing.T) {
	for _, format := range []string{"csv", "text", "json", "parquet"} {
		r := newRig(t)
		in := r.table("t", "day = date, at = timestamp, zoned = timestamp_tz, clock = time")
		rows := []string{`"infinity", "-infinity", "infinity", "24:00:00"`, `"-0043-03-15", "+10000-01-01 08:30:00", "+0000-01-01T00:00:00Z", null`}
		if format != "parquet" {
			rows = append(rows, `null, null, null, "-838:59:59"`)
		}
		b, block := r.batch(in, rows...), `path = "@/out", date_format = yyyyMMdd, file_format_type = `+format
		r.write(block, b)
		r.holds(r.sink(block, in), b)
		if format == "parquet" {
			equal(t, testkit.DuckDB(t, `SELECT day, "at" FROM '`+r.path("out/*.parquet")+`'`), "infinity|-infinity\n0044-03-15 (BC)|10000-01-01 08:30:00")
		}
	}
}

func TestNamesThatMakeDirectoriesAreNotTakenForMissingRows(t *testing.T) {
	r := newRig(t)
	_, _, err := r.sink(`path = "@/out", file_name_expression = "${now}/${transactionId}"`, r.table("t", "id = int")).Reread(t.Context())
	refused(t, err, diag.NotSupported, "make directories")
}
