//go:build unix

package redis

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connector/connectortest"
	"github.com/culvert-sync/culvert/internal/connectors/fake"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
	"github.com/culvert-sync/culvert/internal/testkit/jobtest"
)

func registry() connector.Registry {
	return connector.Registry{Sources: []connector.SourcePlugin{Source(), fake.Source()}, Sinks: []connector.SinkPlugin{Sink()}}
}

type rig struct {
	*testing.T
	*dbtest.Redis
}

func newRig(t *testing.T) rig {
	t.Parallel()
	return rig{t, dbtest.SharedRedis(t)}
}

func (r rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// do runs commands whose words are separated by spaces, and returns the last reply.
func (r rig) do(commands ...string) (reply string) {
	r.Helper()
	for _, command := range commands {
		var args []any
		for word := range strings.FieldsSeq(command) {
			args = append(args, word)
		}
		value, err := r.Client.Do(r.Context(), args...).Result()
		if !replied(err, "redis: nil") {
			r.check(err)
		}
		reply = fmt.Sprint(value)
	}
	return reply
}

func (r rig) expect(command, want string) {
	r.Helper()
	if got := r.do(command); got != want {
		r.Errorf("%s gives %.500s, want %.500s", command, got, want)
	}
}

// repeat runs a command for each number below n, which # stands for.
func (r rig) repeat(n int, command string) {
	r.Helper()
	pipeline := r.Client.Pipeline()
	for i := range n {
		var args []any
		for word := range strings.FieldsSeq(strings.ReplaceAll(command, "#", fmt.Sprint(i))) {
			args = append(args, word)
		}
		pipeline.Do(r.Context(), args...)
	}
	_, err := pipeline.Exec(r.Context())
	r.check(err)
}

func (r rig) block(options string) string { return "Redis {\n" + r.Options + options + "\n}" }

// read runs a job from a source with these options, and sorts its rows.
func (r rig) read(options string) *jobtest.Result {
	result := jobtest.New(r.T, registry()).Run("", r.block(options), "Rows {}")
	slices.Sort(result.Rows)
	return result
}

// people is a source of changes, each written as: kind id name.
func people(changes ...string) string {
	var rows []string
	for _, change := range changes {
		words := strings.Fields(change)
		rows = append(rows, fmt.Sprintf("{ kind = %s, fields = [%s, %s] }", words[0], words[1], words[2]))
	}
	return "FakeSource { schema { table = people, fields { id = int, name = string } }, rows = [" + strings.Join(rows, ", ") + "] }"
}

func (r rig) write(source, options string) *jobtest.Result {
	return jobtest.New(r.T, registry()).Run("", source, r.block(options))
}

// walker reads the splits of a source in steps, and resumes between them.
type walker struct {
	rig
	source connector.Source
	splits []connector.Split
	rows   []string
	log    strings.Builder
}

func (r rig) walker(options string) *walker {
	w, pool := &walker{rig: r, source: jobtest.New(r.T, registry()).Source(r.block(options))}, new(connectortest.Pool)
	r.check(w.source.Enumerate(r.Context(), pool))
	w.splits = pool.Splits
	return w
}

var errStepped = errors.New("the step has ended")

// step reads on in batches of some rows, and calls after behind each. It stops once that returns false.
func (w *walker) step(batchRows int, after func() bool) {
	w.Helper()
	env := connector.ReaderEnv{BatchRows: batchRows, BatchBytes: table.BatchSize, Log: slog.New(slog.NewTextHandler(&w.log, nil))}
	reader, err := w.source.Open(w.Context(), env)
	w.check(err)
	for ; len(w.splits) > 0; w.splits = w.splits[1:] {
		err := reader.Read(w.Context(), w.splits[0], func(c connector.Chunk) error {
			w.rows, w.splits[0].Position = append(w.rows, tabletest.Rows(c.Events[0].(*table.Batch))...), c.Position
			if !after() {
				return errStepped
			}
			return nil
		})
		if errors.Is(err, errStepped) {
			return
		}
		w.check(err)
	}
}

func never() bool  { return false }
func always() bool { return true }

func (w *walker) distinct() int { return len(slices.Compact(slices.Sorted(slices.Values(w.rows)))) }

// moveSlot starts to move a slot, and moves its keys. The returned function completes that.
func (r rig) moveSlot(slot, from, to int) func() {
	source, target := rig{r.T, &dbtest.Redis{Client: r.Node(r.T, from)}}, rig{r.T, &dbtest.Redis{Client: r.Node(r.T, to)}}
	sourceID, targetID := source.do("cluster myid"), target.do("cluster myid")
	target.do(fmt.Sprintf("cluster setslot %d importing %s", slot, sourceID))
	source.do(fmt.Sprintf("cluster setslot %d migrating %s", slot, targetID))
	for _, key := range source.Client.ClusterGetKeysInSlot(r.Context(), slot, 10000).Val() {
		source.do(fmt.Sprintf("migrate %s %d %s 0 60000 auth %s", r.Servers[to].Host, r.Servers[to].Port, key, dbtest.Password))
	}
	return func() {
		for _, node := range []int{to, from, 3 - to - from} {
			r.check(r.Node(r.T, node).Do(r.Context(), "cluster", "setslot", slot, "node", targetID).Err())
		}
	}
}
