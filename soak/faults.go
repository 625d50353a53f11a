//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/culvert-sync/culvert/internal/testkit"
)

// fault is one thing that can go wrong in one place.
type fault struct {
	kind, place string
	// ends is set if it ends the server or the agent.
	ends bool
	// strike brings it about, calls lasts, and takes it away again.
	strike func(ctx context.Context, b blow) error
}

func (f fault) String() string { return f.kind + ": " + f.place }

// blow is one turn of a fault.
type blow struct {
	fault
	length time.Duration
	bytes  int64
	// lull comes before it. If hasty is set, the next does not wait for the jobs to recover.
	lull  time.Duration
	hasty bool
}

func (b blow) lasts(ctx context.Context) error { return pause(ctx, b.length) }

func (s *soak) allFaults() []fault {
	all := slices.Concat(s.serviceFaults(s.server, s.ledgerDisk), s.serviceFaults(s.agent, s.walDisk), networkFaults("edge", s.edgeRelay),
		[]fault{diskFault("ledger", s.ledgerDisk), diskFault("files", s.filesDisk), diskFault("agent", s.walDisk), diskFault("target", s.tablesDisk)})
	for _, db := range s.databases {
		all = slices.Concat(all, networkFaults(db.name, db.relay), s.databaseFaults(db))
	}
	return all
}

func (s *soak) serviceFaults(p *service, home *disk) []fault {
	answers := func() error { _, err := s.goroutines(p); return err }
	kill := func(context.Context) error { p.kill(); return nil }
	stop := func(ctx context.Context) error {
		// A signal that comes before its handler is only another kill.
		if err := s.await(ctx, answers); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, s.patience)
		defer cancel()
		return p.stop(ctx)
	}
	restart := func(end func(context.Context) error) func(context.Context, blow) error {
		return func(ctx context.Context, b blow) error {
			if err := errors.Join(end(ctx), pause(ctx, b.length/4)); err != nil {
				return err
			}
			return p.start()
		}
	}
	withoutRoom := func(end func(context.Context) error) func(context.Context, blow) error {
		return func(ctx context.Context, b blow) error {
			if err := s.await(ctx, answers); err != nil {
				return err
			}
			err := home.whileFull(func() error { return errors.Join(pause(ctx, b.length/2), restart(end)(ctx, b), b.lasts(ctx)) })
			if err != nil {
				return err
			}
			// It may refuse to start without room, and a service manager then tries again.
			return s.eventually(ctx, func() error {
				if p.died() != nil && p.cmd.ProcessState.ExitCode() == 1 {
					return errors.Join(p.died(), p.start())
				}
				return answers()
			})
		}
	}
	return []fault{
		{"kill", p.name, true, restart(kill)},
		{"stop", p.name, true, restart(stop)},
		{"kill on a full disk", p.name, true, withoutRoom(kill)},
		{"stop on a full disk", p.name, true, withoutRoom(stop)},
		{"freeze", p.name, false, func(ctx context.Context, b blow) error {
			return errors.Join(p.cmd.Process.Signal(syscall.SIGSTOP), b.lasts(ctx), p.cmd.Process.Signal(syscall.SIGCONT))
		}},
	}
}

func networkFaults(place string, r *testkit.Relay) []fault {
	between := func(kind string, begin func(blow), end func()) fault {
		return fault{kind, place, false, func(ctx context.Context, b blow) error {
			begin(b)
			defer end()
			return b.lasts(ctx)
		}}
	}
	return []fault{
		between("cut", func(b blow) { r.Limit(3, b.bytes); r.Cut() }, func() { r.Limit(0, 0) }),
		between("stall", func(blow) { r.Hold(true) }, func() { r.Hold(false) }),
		between("black hole", func(blow) { r.Swallow() }, r.Cut),
		between("half open", func(blow) { r.Strand() }, r.Cut),
		// Whatever has lost a reply is cut before another can pass.
		between("lost replies", func(blow) { r.Mute(true) }, func() { r.Hold(true); r.Cut(); r.Mute(false); r.Hold(false) }),
	}
}

func diskFault(place string, d *disk) fault {
	return fault{"full disk", place, false, func(ctx context.Context, b blow) error {
		return d.whileFull(func() error { return b.lasts(ctx) })
	}}
}

func (s *soak) databaseFaults(db *database) []fault {
	return []fault{
		{"database crash", db.name, false, func(context.Context, blow) error { return db.server.Restart() }},
		{"database restart", db.name, false, func(ctx context.Context, _ blow) error {
			ctx, cancel := context.WithTimeout(ctx, s.patience)
			defer cancel()
			if err := db.server.Shutdown(ctx); err != nil {
				return err
			}
			return db.server.Restart()
		}},
	}
}

// schedule draws the blows. In the first half, one in three ends a process. In the
// second none does, so that one server and one agent live through it.
func (s setting) schedule(faults []fault) ([]blow, error) {
	random := rand.New(rand.NewPCG(s.seed, 0))
	random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	var drawn, ending, sparing []fault
	for _, f := range faults {
		if f.ends {
			ending = append(ending, f)
		} else {
			sparing = append(sparing, f)
		}
		// Without a count, each kind comes once, but processes and disks are too unlike to stand for each other.
		alike := func(other fault) bool { return other.kind == f.kind && f.kind != "kill" && f.kind != "full disk" }
		if s.faults == 0 && !slices.ContainsFunc(drawn, alike) {
			drawn = append(drawn, f)
		}
	}
	if len(faults) == 0 {
		return nil, fmt.Errorf("no fault matches %q", s.only)
	}
	for n := range s.faults {
		from := sparing
		if len(sparing) == 0 || len(ending) > 0 && n < s.faults/2 && random.IntN(3) == 0 {
			from = ending
		}
		drawn = append(drawn, from[random.IntN(len(from))])
	}
	blows := make([]blow, len(drawn))
	for i, f := range drawn {
		share := random.Float64()
		if f.kind != "full disk" { // which does nothing until somebody writes
			share *= share
		}
		blows[i] = blow{
			fault: f, length: time.Duration((0.1 + 0.9*share) * float64(s.longest)), bytes: 1 + random.Int64N(1<<random.IntN(15)),
			lull: time.Duration(random.Int64N(int64(300 * time.Millisecond))), hasty: random.IntN(3) == 0,
		}
	}
	return blows, nil
}
