package parquet_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/parquet"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
	"github.com/culvert-sync/culvert/internal/testkit"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%.4000s", diff)
	}
}

// refused checks the code of err, and that its message or fix has each part.
func refused(t testing.TB, err error, code *diag.Code, parts ...string) {
	t.Helper()
	coded, ok := errors.AsType[*diag.Error](err)
	if !ok || coded.Code != code {
		t.Fatalf("got %v, want %s", err, code.ID)
	}
	for _, part := range parts {
		if text := err.Error() + "; " + coded.Hint; !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}

func tableOf(name string, typ table.Type) *table.Table {
	return &table.Table{Columns: []table.Column{{Name: name, Type: typ}}}
}

// batchOf makes rows of a table that has one column.
func batchOf(t *table.Table, rows int, put func(c *table.ColumnBuilder, row int)) *table.Batch {
	b := table.NewBuilder(t)
	for row := range rows {
		put(b.Columns[0], row)
		b.EndRow()
	}
	return b.Finish()
}

func tryWrite(opts parquet.Options, batches ...*table.Batch) ([]byte, error) {
	var out bytes.Buffer
	w, err := parquet.NewWriter(&out, batches[0].Table, opts)
	if err != nil {
		return nil, err
	}
	for _, b := range batches {
		if err := w.Write(b); err != nil {
			return nil, err
		}
	}
	err = w.Close()
	return out.Bytes(), err
}

func write(t testing.TB, opts parquet.Options, batches ...*table.Batch) []byte {
	t.Helper()
	data, err := tryWrite(opts, batches...)
	must(t, err)
	return data
}

func open(t testing.TB, data []byte) *parquet.File {
	t.Helper()
	f, err := parquet.Open(bytes.NewReader(data), int64(len(data)))
	must(t, err)
	return f
}

func drain(r *parquet.Reader, maxRows int) (batches []*table.Batch, _ error) {
	for {
		b, bad, err := r.Next(maxRows, table.BatchSize)
		if bad != nil {
			err = fmt.Errorf("row %d, %w", bad[0].Row, bad[0].RecordError)
		}
		if errors.Is(err, io.EOF) {
			return batches, nil
		} else if err != nil {
			return nil, err
		}
		batches = append(batches, b)
	}
}

// tryRead reads a whole file as declared, or if that is nil in its own types.
func tryRead(data []byte, declared *table.Table) (all []*table.Batch, _ error) {
	f, err := parquet.Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	if declared == nil {
		declared = new(table.Table)
		if declared.Columns, err = f.Columns(); err != nil {
			return nil, err
		}
	}
	for group := range f.RowGroups() {
		r, err := f.NewReader(group, 0, declared)
		if err != nil {
			return nil, err
		}
		batches, err := drain(r, 1<<20)
		if err != nil {
			return nil, err
		}
		all = append(all, batches...)
	}
	return all, nil
}

func read(t testing.TB, data []byte, declared *table.Table) []*table.Batch {
	t.Helper()
	batches, err := tryRead(data, declared)
	must(t, err)
	return batches
}

func rowsOf(t testing.TB, data []byte) []string {
	t.Helper()
	return tabletest.Rows(read(t, data, nil)...)
}

func save(t testing.TB, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "data.parquet")
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

// fromDuckDB returns the file that DuckDB writes for a query.
func fromDuckDB(t testing.TB, query, options string) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "duck.parquet")
	testkit.DuckDB(t, fmt.Sprintf("COPY (%s) TO '%s' (FORMAT parquet, %s)", query, path, options))
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

// inDuckDB runs a query in which FILE stands for the data.
func inDuckDB(t testing.TB, data []byte, query string) []string {
	t.Helper()
	return strings.Split(testkit.DuckDB(t, strings.ReplaceAll(query, "FILE", "'"+save(t, data)+"'")), "\n")
}
