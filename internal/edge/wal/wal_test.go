package wal

import (
	"bytes"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/edge/tail"
	"github.com/culvert-sync/culvert/internal/edge/wire"
)

var update = flag.Bool("update", false, "write the fixture of the current format")

// bench is a WAL in a folder of its own.
type bench struct {
	*testing.T
	*WAL
	options Options
	log     bytes.Buffer
}

func newBench(t *testing.T, maxSize int64) *bench {
	b := &bench{T: t}
	b.options = Options{Path: filepath.Join(t.TempDir(), "a ?#% b", "wal.db"), MaxSize: maxSize, Log: diag.NewLogger(&b.log, &diag.Secrets{})}
	b.reopen()
	t.Cleanup(b.close)
	return b
}

func (b *bench) check(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) close() {
	if b.WAL != nil {
		b.check(b.Close())
		b.WAL = nil
	}
}

func (b *bench) reopen() {
	b.Helper()
	b.close()
	b.log.Reset()
	var err error
	b.WAL, err = Open(b.Context(), b.options)
	b.check(err)
}

// sql runs a statement on the closed file, as another program would.
func (b *bench) sql(statement string) {
	b.Helper()
	b.close()
	db, err := connect(b.options.Path)
	b.check(err)
	_, err = db.Exec(statement)
	b.check(errors.Join(err, db.Close()))
}

// noise is a batch of one event, which does not compress.
func noise(size int) []wire.Blob {
	text := make([]byte, size/2)
	_, _ = rand.NewChaCha8([32]byte{byte(size), byte(size >> 8)}).Read(text)
	return []wire.Blob{wire.AppendBlob(nil, fmt.Appendf(nil, "%x\n", text))}
}

func (b *bench) add(events ...string) {
	b.Helper()
	blob := wire.AppendBlob(nil, []byte(strings.Join(events, "\n")+"\n"))
	b.check(b.Append([]wire.Blob{blob}, []tail.Position{{Key: "file", Value: []byte(events[len(events)-1])}}, 0))
}

func (b *bench) unsettled() (all []Batch) {
	b.Helper()
	for after := b.State().Settled.Number; ; after = all[len(all)-1].Number {
		next, err := b.Next(after)
		if b.check(err); len(next) == 0 {
			return all
		}
		all = append(all, next...)
	}
}

// expect compares the unsettled batches, each as number:first event:events.
func (b *bench) expect(want string) {
	b.Helper()
	var got []string
	for _, batch := range b.unsettled() {
		lines, err := batch.Lines(nil)
		b.check(err)
		got = append(got, fmt.Sprintf("%d:%d:%s", batch.Number, batch.FirstEvent, strings.Join(strings.Fields(string(lines)), ",")))
	}
	if strings.Join(got, " ") != want {
		b.Errorf("the WAL holds %q, want %q", got, want)
	}
}

func (b *bench) expectPosition(want string) {
	b.Helper()
	if got, err := b.Positions(); err != nil || len(got) != 1 || string(got[0].Value) != want {
		b.Errorf("the positions are %s, %v; want %s", got, err, want)
	}
}

func TestOnlySettledBatchesLeaveAndNumbersAreNotReused(t *testing.T) {
	b := newBench(t, 1<<20)
	b.add("a", "b")
	b.add("c")
	b.Send(2)
	b.Settle(b.unsettled()[0].Mark())
	b.check(b.Sync(t.Context()))
	b.reopen()
	b.expect("2:3:c")
	b.Settle(b.unsettled()[0].Mark())
	b.check(b.Sync(t.Context()))
	b.reopen()
	b.add("d")
	b.expect("3:4:d")
	if b.log.Len() > 0 || b.State().Live.Batches != 1 {
		t.Errorf("%+v\n%s", b.State(), &b.log)
	}
}

func TestEventsAndPositionsAreStoredTogetherOrNotAtAll(t *testing.T) {
	b := newBench(t, 1<<20)
	b.add("a")
	// Fail the transaction after its batch and its first position are written.
	_, err := b.db.Exec("CREATE TEMP TRIGGER fail BEFORE INSERT ON agent_position WHEN new.key = 'last' BEGIN SELECT raise(ABORT, 'no'); END")
	b.check(err)
	if b.Append(noise(100), []tail.Position{{Key: "file", Value: []byte("b")}, {Key: "last", Value: []byte("b")}}, 0) == nil {
		t.Fatal("the append did not fail")
	}
	b.add("c")
	b.reopen()
	b.expect("1:1:a 2:2:c")
	b.expectPosition("c")
}

func TestDiskUseStaysUnderTheCap(t *testing.T) {
	for maxSize, batchSize := range map[int64]int{256 << 10: 900, 1 << 20: 20_000, 16 << 20: 400_000} {
		b, blobs := newBench(t, maxSize), noise(batchSize)
		use := func() (size int64) {
			files, _ := os.ReadDir(filepath.Dir(b.options.Path))
			for _, file := range files {
				info, _ := file.Info()
				size += info.Size()
			}
			return size
		}
		// With no limit the journal is never cut back, and so shows its peak.
		_, err := b.db.Exec("PRAGMA journal_size_limit = -1")
		b.check(err)
		for range 2 {
			var err error
			for err == nil {
				err = b.Append(blobs, nil, 0)
			}
			if held := b.State().Live.Bytes; !errors.Is(err, ErrFull) || use() > maxSize || held < maxSize/5 || !b.Crowded() {
				t.Fatalf("a cap of %d: %v, with %d bytes on disk for %d", maxSize, err, use(), held)
			}
			b.Settle(wire.Mark{Number: b.State().LastBatch})
			b.check(b.Sync(t.Context()))
			if use() > maxSize || b.State().Live != (Tally{}) {
				t.Errorf("a cap of %d: the drained WAL takes %d bytes, for %+v", maxSize, use(), b.State().Live)
			}
		}
		b.options.MaxSize = 256 << 10
		b.reopen()
		if b.check(b.Sync(t.Context())); use() > b.options.MaxSize {
			t.Errorf("a cap of %d, once lowered, still takes %d bytes", maxSize, use())
		}
	}
}

func TestAckedBatchesAreKeptForTheirRetentionUnlessRoomIsNeeded(t *testing.T) {
	b := newBench(t, 1<<20)
	b.add("a")
	b.sql("UPDATE agent_batch SET updated_at = 1") // retention counts from settling, not from this
	b.options.Retention = time.Hour
	b.reopen()
	b.Settle(b.unsettled()[0].Mark())
	b.check(b.Sync(t.Context()))
	if backlog, _, err := b.Backlog(); b.State().Live.Batches != 1 || backlog != (Tally{}) || err != nil {
		t.Errorf("%+v with a backlog of %+v, %v", b.State().Live, backlog, err)
	}
	if b.check(b.Reclaim(t.Context())); b.State().Live.Batches != 0 {
		t.Error("the batch was not reclaimed")
	}
}

func TestRefusedEventsAreSetAsideAndRetriedUnderANewNumber(t *testing.T) {
	b := newBench(t, 1<<20)
	b.add("delivered", "bad", "good")
	b.add("later")
	b.Deliver(1)
	dead, err := b.SetAside(b.unsettled()[0], 3, func(index int) bool { return index == 1 })
	b.check(err)
	b.expect("1:3:good 2:4:later")
	if _, err := Inspect(t.Context(), b.options.Path, true); diag.From(err, nil).Code != diag.WALInUse || !Running(b.options.Path) {
		t.Errorf("a WAL in use could be changed: %v", err)
	}
	b.close()
	in, err := Inspect(t.Context(), b.options.Path, true)
	b.check(err)
	b.check(in.RetryDead(t.Context()))
	in.Close()
	b.reopen()
	b.expect(fmt.Sprintf("1:3:good 2:4:later %d:5:bad", dead+1))
}

func TestSourceWithAnotherHistoryIsNoticed(t *testing.T) {
	b := newBench(t, 1<<20)
	b.add("a")
	b.add("b")
	b.add("c")
	first, second := b.unsettled()[0].Mark(), b.unsettled()[1].Mark()
	b.Send(2)
	if events, err := b.DropOldest(); events != 1 || err != nil {
		t.Fatal(events, err)
	}
	b.expect("1:1:a 2:2:b") // those on their way are dropped last
	for welcome, want := range map[wire.Welcome]bool{
		{}:                                 true,
		{Settled: first, Accepted: second}: true,
		{Accepted: wire.Mark{Number: 3}}:   true,
		{Accepted: wire.Mark{Number: 2}}:   false,
		{Settled: wire.Mark{Number: 4}}:    false,
	} {
		if got, err := b.Continues(welcome); got != want || err != nil {
			t.Errorf("%+v: %t, %v", welcome, got, err)
		}
	}
}

func TestPositionsBelongToTheInputsID(t *testing.T) {
	b := newBench(t, 1<<20)
	b.check(b.Identify(Identity{Input: "one"}))
	b.add("a")
	b.check(b.Identify(Identity{Agent: "renamed", Input: "one"}))
	b.expectPosition("a")
	b.check(b.Identify(Identity{Input: "two"}))
	b.reopen()
	if held, _ := b.Positions(); len(held) > 0 || b.log.Len() > 0 {
		t.Errorf("%s\n%s", held, &b.log)
	}
}

func TestEveryFormatStillOpens(t *testing.T) {
	b := newBench(t, 1<<20)
	if *update {
		b.check(b.Identify(Identity{"agent", "input", "output"}))
		b.add("settled")
		b.add("a", "dead", "b")
		b.Settle(b.unsettled()[0].Mark())
		_, err := b.SetAside(b.unsettled()[0], 2, func(index int) bool { return index == 1 })
		b.check(err)
		b.close()
		b.check(os.WriteFile(fmt.Sprintf("testdata/v%d.db", formatVersion), b.bytes(), 0o644))
	}
	for version := 1; version <= formatVersion; version++ {
		fixture, err := os.ReadFile(fmt.Sprintf("testdata/v%d.db", version))
		b.check(err)
		b.replace(fixture)
		b.expect("2:3:a,b")
		b.expectPosition("b")
		if s := b.State(); s.Agent != "agent" || s.Dead.Events != 1 || b.log.Len() > 0 {
			t.Errorf("%+v\n%s", s, &b.log)
		}
	}
}

func TestFileThatIsNotOursToUseIsLeftAlone(t *testing.T) {
	for want, spoil := range map[string]func(*bench){
		"later culvert-agent": func(b *bench) { b.check(b.update(func(c *change) error { c.Version++; return nil })) },
		"another queue.sqlite-path": func(b *bench) {
			b.sql("DROP TABLE agent_state; PRAGMA application_id = 0")
		},
	} {
		b := newBench(t, 1<<20)
		spoil(b)
		b.close()
		before := b.bytes()
		if _, err := Open(t.Context(), b.options); err == nil || !strings.Contains(diag.From(err, nil).Hint, want) || !slices.Equal(before, b.bytes()) {
			t.Errorf("got %v, want %s and no change", err, want)
		}
	}
}

func TestSeaTunnelsUndeliveredEventsAreTakenOver(t *testing.T) {
	b := newBench(t, 1<<20)
	b.close()
	b.options.Path = filepath.Join(t.TempDir(), "wal.db")
	db, err := sql.Open("sqlite", b.options.Path)
	b.check(err)
	_, err = db.Exec(`PRAGMA journal_mode = WAL; CREATE TABLE edge_agent_wal (id INTEGER PRIMARY KEY, payload BLOB, status TEXT);
		INSERT INTO edge_agent_wal VALUES (1, 'a', 'ACKED'), (2, 'b', 'DEAD'), (3, 'c', 'SENDING'), (4, 'd', 'PENDING')`)
	b.check(errors.Join(err, db.Close()))
	b.reopen()
	b.expect("1:1:c,d")
	if _, err := os.Stat(b.options.Path + importedSuffix); err != nil || b.State().Dead.Events != 1 {
		t.Errorf("%v, %+v", err, b.State())
	}
}
