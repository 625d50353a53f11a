package console_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/console"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/schema"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

func parse(t *testing.T, text string) *hocon.Value {
	t.Helper()
	problems := new(diag.List)
	root := hocon.Parse("job.conf", []byte(text), hocon.Options{}, problems).Root
	if problems.Errors() > 0 {
		t.Fatal(problems.All())
	}
	return root
}

func open(t *testing.T, plugin connector.SinkPlugin, options string, lane int) connector.Writer {
	t.Helper()
	problems := new(diag.List)
	sink, err := plugin.Plan(t.Context(), connector.SinkEnv{Decode: func(_ *table.Table, into option.Declarer) bool {
		return option.Decode(parse(t, options), option.Scope{Problems: problems}, into)
	}})
	if err != nil || len(problems.All()) > 0 {
		t.Fatal(err, problems.All())
	}
	w, err := sink.Open(t.Context(), connector.Lane{Index: lane})
	if err != nil {
		t.Fatal(err)
	}
	return w
}

// batch makes rows of a table from its fields and their values, as a job file writes them.
func batch(t *testing.T, id, fields string, rows ...string) *table.Batch {
	t.Helper()
	typ, err := schema.ParseType(parse(t, fields))
	if err != nil {
		t.Fatal(err)
	}
	tab := &table.Table{ID: table.ID{Name: id}}
	for _, f := range typ.Fields {
		tab.Columns = append(tab.Columns, table.Column{Name: f.Name, Type: f.Type})
	}
	b := table.NewBuilder(tab)
	for _, row := range rows {
		for i, v := range parse(t, "row = ["+row+"]").Get("row").Items {
			if problem := schema.AppendLiteral(b.Columns[i], v); problem != nil {
				t.Fatal(problem)
			}
		}
		b.EndRow()
	}
	return b.Finish()
}

func write(t *testing.T, w connector.Writer, batches ...*table.Batch) {
	t.Helper()
	for _, b := range batches {
		if err := w.Write(t.Context(), b); err != nil {
			t.Error(err)
		}
	}
}

func TestRowsAreNumberedForEachTable(t *testing.T) {
	var out bytes.Buffer
	deleted := batch(t, "raw", "id = int, city = string", "null, Lima")
	deleted.Kinds = []table.RowKind{table.Delete}
	write(t, open(t, console.Sink(&out), "", 3), batch(t, "raw", "id = int, city = string", "7, Oslo"), batch(t, "other", "ok = boolean", "true"), deleted)
	if diff := cmp.Diff(`output rowType: id<INT>, city<STRING>
subtaskIndex=3  rowIndex=1:  SeaTunnelRow#tableId=raw SeaTunnelRow#kind=INSERT : 7, Oslo
output rowType: ok<BOOLEAN>
subtaskIndex=3  rowIndex=1:  SeaTunnelRow#tableId=other SeaTunnelRow#kind=INSERT : true
subtaskIndex=3  rowIndex=2:  SeaTunnelRow#tableId=raw SeaTunnelRow#kind=DELETE : , Lima
`, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestTypesAndValuesHaveSeaTunnelsForms(t *testing.T) {
	for _, c := range []struct{ typ, value, wantType, wantValue string }{
		{"double", "1e7", "DOUBLE", "1.0E7"},
		{`"decimal(5, 2)"`, "1.5", "Decimal(5, 2)", "1.50"},
		{"timestamp", `"2025-03-01 09:05:00"`, "TIMESTAMP", "2025-03-01T09:05"},
		{"bytes", `"Af8="`, "BYTES", "[1, -1]"},
		{`"null"`, "null", "NULL", ""},
		{"array<string>", "[a, null]", "ARRAY<STRING>", "[a, null]"},
		{"float_vector", "[1, 2.5]", "FLOAT_VECTOR", "[1.0, 2.5]"},
		{`"map<string, int>"`, "{ k = 1, j = null }", "Map<STRING, INT>", `{"k":1,"j":null}`},
		{"{ a = int, b = array<float> }", "[null, []]", "ROW<a INT,b ARRAY<FLOAT>>", "[null, []]"},
		{"string", `"上海\t\u001b[2J\r\n\u009b\u007f\\"`, "STRING", "上海\t" + `\x1b[2J\r\n\u009b\x7f\`},
	} {
		var out bytes.Buffer
		write(t, open(t, console.Sink(&out), "", 0), batch(t, "t", "c = "+c.typ, c.value))
		want := fmt.Sprintf("output rowType: c<%s>\nsubtaskIndex=0  rowIndex=1:  SeaTunnelRow#tableId=t SeaTunnelRow#kind=INSERT : %s\n", c.wantType, c.wantValue)
		if diff := cmp.Diff(want, out.String()); diff != "" {
			t.Error(diff)
		}
	}
}

func TestASchemaChangePrintsTheNewColumnsOnce(t *testing.T) {
	var out bytes.Buffer
	w := open(t, console.Sink(&out), "log.print.data = false", 0)
	before, after := batch(t, "t", "a = int", "1"), batch(t, "t", `a = int, "b\u001b" = date`, "1, null")
	write(t, w, before)
	for range 2 {
		if err := w.(connector.Changer).Change(t.Context(), &table.Change{Before: before.Table, After: after.Table}); err != nil {
			t.Fatal(err)
		}
	}
	write(t, w, after)
	if diff := cmp.Diff("output rowType: a<INT>\noutput rowType: a<INT>, b\\x1b<DATE>\n", out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestTheStepsOfAChangeArePrinted(t *testing.T) {
	var out bytes.Buffer
	w, of := open(t, console.Sink(&out), "", 0), batch(t, "t", "b = int", "1").Table
	steps := []table.Step{{Action: table.Truncate}, {Action: table.RenameColumn, From: "a", To: "b"}}
	if err := w.(connector.Changer).Change(t.Context(), &table.Change{Before: of, After: of, Steps: steps}); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff("tableId=t changed: truncate, rename column a to b\noutput rowType: b<INT>\n", out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestLanesPrintWholeLines(t *testing.T) {
	const lanes, rows = 4, 500
	var out bytes.Buffer
	var group sync.WaitGroup
	plugin, b := console.Sink(&out), tabletest.NewGenerator(1).Batch(tabletest.AllTypes(), rows)
	for lane := range lanes {
		w := open(t, plugin, "", lane)
		group.Go(func() { write(t, w, b.Slice(0, 3), b.Slice(3, rows)) })
	}
	group.Wait()
	var printed [lanes]int
	for line := range strings.Lines(out.String()) {
		if strings.HasPrefix(line, "output rowType: ") {
			continue
		}
		var lane, index int
		if _, err := fmt.Sscanf(line, "subtaskIndex=%d  rowIndex=%d:", &lane, &index); err != nil || index != printed[lane]+1 {
			t.Fatalf("after %v came %q", printed, line)
		}
		printed[lane] = index
	}
	if printed != [lanes]int{rows, rows, rows, rows} {
		t.Errorf("printed %v", printed)
	}
}

func TestTheDelayFollowsEachRowAndEndsWithTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		ctx, cancel := context.WithTimeout(t.Context(), 1500*time.Millisecond)
		defer cancel()
		start := time.Now()
		err := open(t, console.Sink(&out), "log.print.delay.ms = 1000", 0).Write(ctx, batch(t, "t", "a = int", "1", "2", "3"))
		if rows := strings.Count(out.String(), "rowIndex"); !errors.Is(err, context.DeadlineExceeded) || rows != 2 || time.Since(start) != 1500*time.Millisecond {
			t.Errorf("%v after %d rows and %v", err, rows, time.Since(start))
		}
	})
}

func TestAClosedOutputFailsTheWrite(t *testing.T) {
	reader, out := io.Pipe()
	reader.CloseWithError(io.ErrClosedPipe)
	err := open(t, console.Sink(out), "", 0).Write(t.Context(), batch(t, "t", "a = int", "1"))
	if !errors.Is(err, io.ErrClosedPipe) || diag.From(err, nil).Code != diag.PrintFailed {
		t.Errorf("got %v", err)
	}
}
