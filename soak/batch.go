//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/culvert-sync/culvert/client"
)

const (
	items        = 2000
	firstBatchID = 1000
)

// batchLoad copies a table without a key into a table and files, as one job after another.
type batchLoad struct {
	*soak
	source *database
	runs   int
}

func (b *batchLoad) start(context.Context) error {
	// Some rows are alike, so that a repeat cannot be told by its content.
	return b.source.exec(fmt.Sprintf(`CREATE TABLE items AS SELECT n %% 1900 AS n, md5((n %% 1900 + %d)::text) AS label, (n %% 1900 * 1.25)::numeric(12, 2) AS price
		FROM generate_series(1, %d) n; ANALYZE items`, b.seed, items))
}

func (b *batchLoad) table() string  { return fmt.Sprint("items_", b.runs) }
func (b *batchLoad) folder() string { return b.filesDisk.path(b.table()) }

func (b *batchLoad) text() string {
	// Without an interval, the files are held until the job's end.
	interval := []string{"", "checkpoint.interval = 200"}[b.runs%2]
	return fmt.Sprintf(`
env { job.name = batch, parallelism = 2, read_limit.rows_per_second = 500, job.retry.times = 1000, job.retry.interval.seconds = 1
  %s }
source { Jdbc { plugin_output = items, %s, table_path = %q, split.size = 250 } }
sink {
  Jdbc { plugin_input = items, %s, generate_sink_sql = true, database = %s, table = "public.%s" }
  LocalFile { plugin_input = items, path = %q, file_format_type = text, field_delimiter = "|" }
}`, interval, b.source.options(), b.source.Path("items"), b.target().options(), b.target().Name, b.table(), b.folder())
}

// step clears away the last job's outputs, runs the next, and compares every row of it.
func (b *batchLoad) step(ctx context.Context) error {
	err := b.eventually(ctx, func() error {
		return errors.Join(b.target().exec("DROP TABLE IF EXISTS "+b.table()), os.RemoveAll(b.folder()))
	})
	if err != nil {
		return err
	}
	b.runs++
	id := client.ID(firstBatchID + b.runs)
	if err := b.submit(ctx, id, b.text()); err != nil {
		return err
	}
	// Faults may hold it up for any time. The next rest has only so much patience.
	for job, _ := b.job(ctx, id); job.State != client.Finished; job, _ = b.job(ctx, id) {
		if err := pause(ctx, poll); err != nil {
			return err
		}
	}
	for _, o := range b.outputs() {
		var verdict error
		err := b.eventually(ctx, func() error {
			if _, verdict = o.compare(); errors.Is(verdict, errDiffer) {
				return nil
			}
			return verdict
		})
		if err = errors.Join(err, verdict); err != nil {
			return fmt.Errorf("job %d: %w", id, err)
		}
	}
	if _, staged, err := filesIn(b.folder()); err != nil || len(staged) > 0 {
		return errors.Join(err, fmt.Errorf("job %d has finished, and left %q", id, staged))
	}
	b.batches.Add(1)
	return nil
}

func (b *batchLoad) behind(context.Context) error { return nil }

func (b *batchLoad) outputs() []output {
	if b.runs == 0 {
		return nil
	}
	table := tableOutput("last batch: table", "n, label, price", b.source, "items", b.target(), b.table(), "DELETE FROM %[1]s WHERE ctid = (SELECT max(ctid) FROM %[1]s)")
	return []output{table, filesOutput("last batch: files", b.folder(), table.want)}
}
