package fake_test

import (
	"log/slog"
	"slices"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connector/connectortest"
	"github.com/culvert-sync/culvert/internal/connectors/fake"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

func tryPlan(t testing.TB, block string, env connector.Env) (connector.Source, []*diag.Error) {
	t.Helper()
	problems, config := new(diag.List), fake.Source().New()
	root := hocon.Parse("job.conf", []byte(block), hocon.Options{}, problems).Root
	if problems.Errors() > 0 || !option.Decode(root, option.Scope{Owner: "the source", Problems: problems}, config) {
		return nil, problems.All()
	}
	src, err := config.Plan(t.Context(), connector.SourceEnv{Env: env, DefaultID: table.ID{Name: "out"}})
	if err != nil {
		t.Fatal(err)
	}
	return src, problems.All()
}

func plan(t testing.TB, block string, lanes int) connector.Source {
	t.Helper()
	src, problems := tryPlan(t, block, connector.Env{Lanes: lanes})
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return src
}

func enumerate(t testing.TB, src connector.Source, p *connectortest.Pool) []connector.Split {
	t.Helper()
	if err := src.Enumerate(t.Context(), p); err != nil {
		t.Fatal(err)
	}
	return p.Splits
}

func open(t testing.TB, src connector.Source, rows, bytes int) connector.Reader {
	t.Helper()
	r, err := src.Open(t.Context(), connector.ReaderEnv{BatchRows: rows, BatchBytes: bytes, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func read(t testing.TB, r connector.Reader, splits ...connector.Split) (chunks []connector.Chunk) {
	t.Helper()
	for _, split := range splits {
		err := r.Read(t.Context(), split, func(c connector.Chunk) error {
			chunks = append(chunks, c)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return chunks
}

func batchesOf(chunks []connector.Chunk) (batches []*table.Batch) {
	for _, c := range chunks {
		for _, e := range c.Events {
			batches = append(batches, e.(*table.Batch))
		}
	}
	return batches
}

func run(t testing.TB, block string, lanes int) []*table.Batch {
	t.Helper()
	src := plan(t, block, lanes)
	return batchesOf(read(t, open(t, src, 1<<16, table.BatchSize), enumerate(t, src, new(connectortest.Pool))...))
}

func rowsOf(chunks []connector.Chunk) []string { return tabletest.Rows(batchesOf(chunks)...) }

func distinct(rows []string) []string { return slices.Compact(slices.Sorted(slices.Values(rows))) }
