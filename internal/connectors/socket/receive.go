package socket

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/retry"
	"github.com/culvert-sync/culvert/internal/table"
)

// follow reads one connection to its end, or in a streaming job one after another.
func (r *reader) follow(ctx context.Context) error {
	policy := retry.Policy{Log: r.env.Log}
	for idle := 0; ; {
		r.env.Report(connector.Report{Phase: "connecting", Position: r.address()})
		var conn net.Conn
		err := policy.Do(ctx, name, func() (err error) {
			conn, err = r.dial(ctx)
			return err
		})
		if err != nil {
			return err
		}
		r.env.Report(connector.Report{Phase: "reading", Position: r.address()})
		before := r.at.Parcel
		broken, err := r.receive(ctx, conn)
		switch {
		case err != nil:
			return err
		case broken != nil && !diag.IsTransient(r.failure(broken)):
			return r.failure(broken)
		case broken != nil:
			problem := codeLinesLost.Errorf("the connection to %s broke, so lines may be missing: %w", r.address(), broken)
			if problem.Warning = r.streaming; !r.streaming {
				return problem
			}
			diag.Log(r.env.Log, problem)
		case !r.streaming:
			return nil
		default:
			r.env.Log.Info("the server closed the connection", "server", r.address())
		}
		if idle++; r.at.Parcel > before {
			idle = 1
		}
		policy.Attempts, policy.First = retry.Endless, reconnectWait
		if err := retry.Sleep(ctx, policy.Wait(idle)); err != nil {
			return err
		}
	}
}

// Bounds of what is read ahead while a parcel is synced.
const blockSize, blocksAhead = 64 << 10, 32

// receive passes on the lines of a connection, and closes it. Broken is nil if the server ended it.
func (r *reader) receive(ctx context.Context, conn net.Conn) (broken, err error) {
	reading, stop := context.WithCancel(ctx)
	interrupt(reading, conn)
	var pump sync.WaitGroup
	defer pump.Wait()
	defer stop()
	blocks, ended := make(chan []byte, blocksAhead), make(chan error, 1)
	pump.Go(func() {
		ended <- diag.Guard(func() error { return r.pump(reading, conn, blocks) })
		close(blocks)
	})

	lines := splitter{limit: r.maxLine}
	r.parcel = append(r.parcel[:0], parcelVersion, moreFollows)
	for block := range blocks {
		for len(block) > 0 {
			var long []byte
			if r.parcel, long, block = lines.split(r.parcel, block); long != nil {
				if err := r.refuse(ctx, long); err != nil {
					return nil, err
				}
			}
		}
		if len(blocks) == 0 || len(r.parcel) >= table.BatchSize {
			if err := r.store(ctx); err != nil {
				return nil, err
			}
		}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	// Only an orderly end shows that a line without an ending is whole.
	if broken = <-ended; broken == nil {
		if r.parcel = lines.finish(r.parcel); !r.streaming {
			r.parcel[1] = lastParcel
		}
	}
	return broken, r.store(ctx)
}

func (r *reader) pump(ctx context.Context, conn net.Conn, blocks chan<- []byte) error {
	for buffer := make([]byte, blockSize); ; {
		if r.readTimeout > 0 {
			_ = conn.SetReadDeadline(time.Now().Add(r.readTimeout)) // if it is closed, Read says so
		}
		n, err := conn.Read(buffer)
		if n > 0 {
			select {
			case blocks <- bytes.Clone(buffer[:n]):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// refuse reports a line that is too long. It stays out of the inbox, where it would fail every restore.
func (r *reader) refuse(ctx context.Context, start []byte) error {
	if err := r.store(ctx); err != nil {
		return err
	}
	problem := diag.RecordTooLarge.Errorf("a line is longer than %d bytes", r.maxLine).Fix("raise max_line_bytes, or have the server end its lines with LF")
	r.batch.Reject(start, r.address(), problem)
	return r.flush()
}
