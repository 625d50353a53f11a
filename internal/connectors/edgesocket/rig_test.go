package edgesocket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/edge/wire"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

const (
	patience = time.Minute
	basics   = "port = 0, bind_address = \"127.0.0.1\", token = \"s3:cret\"\n"
	testKey  = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="
	otherKey = "ZmVkY2JhOTg3NjU0MzIxMGZlZGNiYTk4NzY1NDMyMTA="
	keyed    = `packet_mode = packet, secret_key = "` + testKey + "\"\n"
)

func plan(t testing.TB, block string) (connector.Source, []*diag.Error) {
	t.Helper()
	problems, c := new(diag.List), Source().New()
	root := hocon.Parse("job.conf", []byte(block), hocon.Options{}, problems).Root
	if !option.Decode(root, option.Scope{Owner: "the source", Problems: problems}, c) {
		return nil, problems.All()
	}
	src, err := c.Plan(t.Context(), connector.SourceEnv{DefaultID: table.DefaultID})
	check(t, err)
	return src, problems.All()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %.300v, want %.300v", fmt.Sprint(got), fmt.Sprint(want))
	}
}

// rig stands in for a lane and its ledger. A test says when it checkpoints and crashes.
type rig struct {
	*testing.T
	source connector.Source
	env    connector.ReaderEnv
	reader connector.Reader
	stop   func()
	lane   sync.Mutex // held to stall the lane
	disk   sync.Mutex // held to stall the inbox

	mu                sync.Mutex
	address           string
	peers             []connector.Peer
	log               bytes.Buffer
	parcels           map[int64][]byte
	appends           int
	rows              []string
	bad               []connector.BadRow
	hurried           bool
	latest, settled   checkpoint
	failAppend, ended error
}

type checkpoint struct {
	position []byte
	rows     int
}

func newRig(t *testing.T, options string, tweaks ...func(*connector.ReaderEnv)) *rig {
	t.Helper()
	src, problems := plan(t, basics+options)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	r := &rig{T: t, source: src, parcels: map[int64][]byte{}}
	r.env = connector.ReaderEnv{
		BatchRows: 1000, BatchBytes: table.BatchSize, Log: slog.New(slog.NewTextHandler(r, nil)), Inbox: r,
		Report: func(report connector.Report) {
			r.locked(func() { r.address, r.peers = strings.Split(report.Position, ",")[0], report.Peers })
		},
	}
	for _, tweak := range tweaks {
		tweak(&r.env)
	}
	r.start()
	t.Cleanup(func() { r.stop() })
	return r
}

func (r *rig) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *rig) await(what string, condition func() bool) {
	r.Helper()
	for deadline, met := time.Now().Add(patience), false; ; time.Sleep(time.Millisecond) {
		if r.locked(func() { met = condition() }); met {
			return
		}
		if time.Now().After(deadline) {
			r.Fatalf("never saw %s", what)
		}
	}
}

func (r *rig) start() {
	ctx, cancel := context.WithCancel(context.Background())
	reader, err := r.source.Open(ctx, r.env)
	check(r, err)
	var reading sync.WaitGroup
	r.reader, r.address, r.stop = reader, "", func() { cancel(); reading.Wait() }
	reading.Go(func() {
		err := reader.Read(ctx, connector.Split{Position: r.settled.position}, r.take)
		r.locked(func() { r.ended = err })
	})
	r.await("the listener", func() bool { return r.address != "" })
}

func (r *rig) take(c connector.Chunk) error {
	r.lane.Lock()
	defer r.lane.Unlock()
	r.locked(func() {
		for _, e := range c.Events {
			b := e.(*table.Batch)
			for row := range b.Rows {
				var cells []string
				for _, column := range b.Columns {
					cells = append(cells, tabletest.Cell(column, row))
				}
				r.rows = append(r.rows, strings.Join(cells, " "))
			}
		}
		if r.bad, r.hurried = append(r.bad, c.Bad...), r.hurried || c.Hurry; c.Position != nil {
			r.latest = checkpoint{c.Position, len(r.rows)}
		}
	})
	return nil
}

// settle checkpoints once so many rows are behind a position.
func (r *rig) settle(rows int) {
	r.Helper()
	r.await(fmt.Sprint(rows, " rows"), func() bool { r.settled = r.latest; return r.latest.rows >= rows })
	check(r, r.reader.(connector.Acknowledger).Acknowledge(r.Context(), connector.Split{Position: r.settled.position}))
}

// crash loses all that has not settled, and starts a new reader.
func (r *rig) crash() {
	r.stop()
	r.rows, r.latest = r.rows[:r.settled.rows], r.settled
	r.start()
}

// expect checks all the rows so far.
func (r *rig) expect(want ...string) {
	r.Helper()
	var got []string
	r.await(fmt.Sprintf("the rows %.200q", want), func() bool { got = r.rows; return len(got) >= len(want) })
	equal(r, strings.Join(got, "\n"), strings.Join(want, "\n"))
}

func (r *rig) logged(text string) (times int) {
	r.locked(func() { times = strings.Count(r.log.String(), text) })
	return times
}

func (r *rig) awaitLog(text string) {
	r.Helper()
	r.await(text, func() bool { return strings.Contains(r.log.String(), text) })
}

func (r *rig) Write(p []byte) (int, error) {
	r.locked(func() { r.log.Write(p) })
	return len(p), nil
}

func (r *rig) Append(_ context.Context, number int64, parcel []byte) (err error) {
	r.disk.Lock()
	defer r.disk.Unlock()
	r.locked(func() {
		if r.parcels[number] != nil {
			r.Errorf("parcel %d is stored twice", number)
		}
		if err = r.failAppend; err == nil {
			r.parcels[number], r.appends = parcel, r.appends+1
		}
	})
	return err
}

func (r *rig) Next(_ context.Context, after int64) (number int64, parcel []byte, _ error) {
	r.locked(func() {
		numbers := slices.Sorted(maps.Keys(r.parcels))
		if i, _ := slices.BinarySearch(numbers, after+1); i < len(numbers) {
			number, parcel = numbers[i], r.parcels[numbers[i]]
		}
	})
	return number, parcel, nil
}

func (r *rig) Forget(_ context.Context, through int64) error {
	r.locked(func() { maps.DeleteFunc(r.parcels, func(number int64, _ []byte) bool { return number <= through }) })
	return nil
}

// peer is a test's end of a connection.
type peer struct {
	*wire.Conn
	t       *testing.T
	welcome wire.Welcome
}

func (r *rig) dial() *peer {
	r.Helper()
	var address string
	r.locked(func() { address = r.address })
	socket, err := net.Dial("tcp", address)
	check(r, err)
	r.Cleanup(func() { _ = socket.Close() })
	check(r, socket.SetDeadline(time.Now().Add(patience)))
	return &peer{Conn: wire.NewConn(socket), t: r.T}
}

func (r *rig) client() *peer { return r.dial().ask("__AUTH__:s3:cret", wire.Ack) }

func (r *rig) agent(name string) *peer {
	r.Helper()
	p := r.client().ask("__CULVERT__:9", "CULVERT:1")
	check(r, p.Send(wire.Hello{Agent: name, Host: name + ".example", WAL: "wal-" + name}))
	p.welcome = next[wire.Welcome](p)
	return p
}

func (p *peer) write(text string) *peer {
	p.t.Helper()
	_, err := io.WriteString(p, text)
	check(p.t, err)
	return p
}

func (p *peer) hears(replies ...wire.Reply) *peer {
	p.t.Helper()
	for _, want := range replies {
		got, err := p.ReadReply()
		check(p.t, err)
		equal(p.t, got, want)
	}
	return p
}

func (p *peer) ask(line string, want wire.Reply) *peer {
	p.t.Helper()
	return p.write(line + "\n").hears(want)
}

// isClosed checks that the source ends the connection without another word.
func (p *peer) isClosed() {
	p.t.Helper()
	if line, err := p.ReadLine(nil, 100); err == nil || len(line) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		p.t.Fatalf("still open: %q, %v", line, err)
	}
}

func blobOf(events ...string) wire.Blob {
	return wire.AppendBlob(nil, []byte(strings.Join(events, "\n")+"\n"))
}

func (p *peer) ship(number int64, events ...string) wire.Mark {
	p.t.Helper()
	blob := blobOf(events...)
	check(p.t, p.Send(wire.Batch{Number: number, Data: blob}))
	info, _ := blob.Check()
	return wire.Mark{Number: number, Checksum: info.Checksum}
}

// next returns the next message of a type. Only progress may come before it.
func next[M wire.Message](p *peer) M {
	p.t.Helper()
	for {
		m, err := p.Receive()
		check(p.t, err)
		if wanted, ok := m.(M); ok {
			return wanted
		}
		if _, ok := m.(wire.Progress); !ok {
			p.t.Fatalf("got %+v", m)
		}
	}
}

func (p *peer) awaitProgress(accepted, settled wire.Mark) {
	p.t.Helper()
	for got := (wire.Progress{}); got.Accepted != accepted || got.Settled != settled; {
		if got = next[wire.Progress](p); got.Accepted.Number > accepted.Number || got.Settled.Number > settled.Number {
			p.t.Fatalf("got as far as %+v", got)
		}
	}
}
