// Package ship sends the batches of a WAL, oldest first, and settles them.
//
// Only a refusal counts against a batch. Whatever else goes wrong ends the connection,
// and the next one resumes at the oldest batch that has not settled.
package ship

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/edge/config"
	"github.com/culvert-sync/culvert/internal/edge/wal"
	"github.com/culvert-sync/culvert/internal/edge/wire"
)

// DrainTime is how long a Shipper should be given to drain.
const DrainTime = 2 * time.Second

// Counters count what a Shipper has done. They may be read while it runs.
type Counters struct {
	Connected  atomic.Bool
	Failures   atomic.Int64 // connections that could not be made, or broke
	SentEvents atomic.Int64 // with resends
	SentBytes  atomic.Int64
	QueueFull  atomic.Int64
	Refusals   atomic.Int64
}

// Shipper is the sending half of an agent.
type Shipper struct {
	Config   *config.Config
	WAL      *wal.WAL
	Host     string
	Console  io.Writer
	Log      *slog.Logger
	Counters *Counters
	// Drain is closed when no more batches will come. Run then returns once it has
	// sent the rest, or finds that it cannot.
	Drain <-chan struct{}

	stale    *time.Timer // resurrects SENDING batches while there is no connection
	healthy  bool        // the current connection has been of use
	warned   time.Time   // of the current outage
	refused  int64       // the batch, or in the classic protocol the event, that was last refused
	refusals int
}

// fatal marks an error that no retry can mend.
type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// The ends of a connection that are no failure.
var (
	errAgain = errors.New("connect again")
	errDone  = errors.New("nothing more will be sent")
)

// Run sends until it is drained or ctx ends. It fails only if the settings are wrong
// or the WAL is damaged.
func (s *Shipper) Run(ctx context.Context) error {
	s.WAL.Resurrect()
	if s.Config.Output.Console {
		return s.print(ctx)
	}
	s.stale = time.AfterFunc(s.Config.Queue.ResurrectAfter, s.WAL.Resurrect)
	defer s.stale.Stop()
	output := s.Config.Output
	s.WAL.Describe("connecting")
	for current, failures := 0, 0; ; {
		endpoint := output.Endpoints[current]
		s.healthy = false
		err := s.session(ctx, endpoint)
		if _, stop := errors.AsType[fatal](err); stop || errors.Is(err, wal.ErrDamaged) {
			return err
		}
		if errors.Is(err, errDone) || ctx.Err() != nil {
			return nil
		}
		if errors.Is(err, errAgain) {
			continue
		}
		if s.healthy {
			failures, s.warned = 0, time.Time{}
		} else {
			current = (current + 1) % len(output.Endpoints)
		}
		s.reportOutage(endpoint, err)
		// Every endpoint gets a try before the pause.
		if failures++; failures%len(output.Endpoints) == 0 &&
			!s.pause(ctx, backoff(failures/len(output.Endpoints), output.Backoff, output.MaxBackoff)) {
			return nil
		}
	}
}

func (s *Shipper) reportOutage(endpoint string, err error) {
	s.Counters.Failures.Add(1)
	if errors.Is(err, io.EOF) {
		err = errors.New("it closed the connection")
	}
	s.WAL.Describe(fmt.Sprintf("not connected: %s: %.200s", endpoint, err))
	if time.Since(s.warned) >= time.Minute {
		s.warned = time.Now()
		diag.Log(s.Log, diag.SourceUnreachable.Warnf("cannot send to %s: %v; keeping events and trying again", endpoint, err).
			Fix("check that the job is running, and output.endpoint and output.tls"))
	}
}

// backoff is the pause after some failures: between half and all of base·2ⁿ, or of limit.
// The jitter keeps a fleet from returning all at once.
func backoff(failures int, base, limit time.Duration) time.Duration {
	for ; failures > 0 && base > 0 && base < limit; failures-- {
		base *= 2
	}
	base = min(base, limit)
	return base - rand.N(base/2+1)
}

// pause waits, and reports whether to go on.
func (s *Shipper) pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
	case <-s.Drain:
	}
	return false
}

func (s *Shipper) draining() bool {
	select {
	case <-s.Drain:
		return true
	default:
		return false
	}
}

// session makes one connection and uses it. It always ends in an error.
func (s *Shipper) session(ctx context.Context, endpoint string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn, err := s.dial(ctx, endpoint)
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // nothing that was sent counts until it is confirmed
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	conn.SetIdleTimeout(s.Config.Output.ReadTimeout)
	switch reply, err := conn.Login(s.Config.Output.Token); {
	case err != nil:
		return fmt.Errorf("log in: %w", err)
	case reply == wire.AuthFailed:
		return fatal{diag.AgentAuthFailed.Errorf("%s answered AUTH_FAILED: it does not accept output.token", endpoint).
			Fix("set output.token to the token of the EdgeSocket source")}
	case reply == wire.Rejected:
		return fatal{diag.AgentFailed.Errorf("%s answered REJECTED: it serves one agent, and has another", endpoint).
			Fix("stop the other agent, or set output.endpoint to a source of this one's own")}
	case reply != wire.Ack:
		return fmt.Errorf("it answered the login with %.40q", reply)
	}
	extended, err := conn.Offer()
	if err != nil {
		return err
	}

	s.stale.Stop()
	defer s.stale.Reset(s.Config.Queue.ResurrectAfter)
	defer s.Counters.Connected.Store(false)
	if extended {
		return s.pipeline(ctx, conn, endpoint)
	}
	return s.classic(ctx, conn, endpoint)
}

// dial looks the host up each time, so that it follows a name that has moved.
func (s *Shipper) dial(ctx context.Context, endpoint string) (*wire.Conn, error) {
	tcp := &net.Dialer{Timeout: s.Config.Output.ConnectTimeout}
	dial := tcp.DialContext
	if s.Config.Output.TLS != nil {
		dial = (&tls.Dialer{NetDialer: tcp, Config: s.Config.Output.TLS}).DialContext
	}
	conn, err := dial(ctx, "tcp", endpoint)
	if err != nil {
		return nil, err
	}
	return wire.NewConn(conn), nil
}

func (s *Shipper) connected(endpoint, protocol string) {
	s.Counters.Connected.Store(true)
	s.WAL.Describe(fmt.Sprintf("connected to %s (%s)", endpoint, protocol))
	s.Log.Info("connected", "endpoint", endpoint, "protocol", protocol)
}

func cannotDecrypt(endpoint, reason string) error {
	return fatal{diag.AgentDecryptFailed.Errorf("%s answered DECRYPT_FAILED: %.200s", endpoint, reason).
		Fix("set output.aes-secret-key-base64 to the secret_key of the EdgeSocket source, with output.encryption aes_gcm and output.packet-mode PACKET")}
}

// refusal is a source's verdict on some events of a batch.
type refusal struct {
	batch    wal.Batch
	id       int64 // tells this refusal from that of other events
	bad      func(index int) bool
	attempts int // that it takes to give up
	message  string
}

// refuse counts a refusal. It waits before the next attempt, or after the last makes the events DEAD.
func (s *Shipper) refuse(ctx context.Context, r refusal) (dead bool, _ error) {
	s.Counters.Refusals.Add(1)
	if s.refused != r.id {
		s.refused, s.refusals = r.id, 0
	}
	if s.refusals++; s.refusals < r.attempts {
		if s.refusals == 1 {
			diag.Log(s.Log, diag.BatchRefused.Warnf("%s; trying again", r.message))
		}
		// All later events wait, so this pause is no longer than that of an outage.
		retry := s.Config.Retry
		if !s.pause(ctx, backoff(s.refusals-1, retry.Backoff, min(retry.MaxBackoff, s.Config.Output.MaxBackoff))) {
			return false, errDone
		}
		return false, nil
	}
	number, err := s.WAL.SetAside(r.batch, s.refusals, r.bad)
	if err != nil {
		return false, err
	}
	diag.Log(s.Log, diag.BatchRefused.Warnf("%s; after %d attempts, what it refused is DEAD, as batch %d", r.message, s.refusals, number).
		Fix("see `culvert-agent db wal-show --id %d`; `db wal-retry-dead` sends it again", number))
	s.refused = 0
	return true, nil
}
