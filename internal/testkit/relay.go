package testkit

import (
	"errors"
	"math"
	"net"
	"sync"
	"testing"
)

// Relay carries TCP connections to a target, and fails as a network does. Its address
// outlasts the target's. The near end of a connection is the one that dialled.
type Relay struct {
	listener net.Listener
	dial     func(target string) (net.Conn, error)

	mu          sync.Mutex
	released    sync.Cond // when held or closed changes
	target      string
	links       map[*link]bool
	accepted    int
	held, muted bool
	closed      bool
	limit       int64 // bytes, for the next limited connections
	limited     int
}

// link is one connection. The relay's lock guards dead, and far until it is set.
type link struct {
	near, far net.Conn
	dead      bool
}

// NewRelay listens on a free loopback port until the test ends.
func NewRelay(t testing.TB, target string) *Relay {
	t.Helper()
	r, err := StartRelay(target)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

// StartRelay listens on a free loopback port. The caller closes it.
func StartRelay(target string) (*Relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	return RelayBetween(listener, target, func(target string) (net.Conn, error) { return net.Dial("tcp", target) }), nil
}

// RelayBetween is [StartRelay] for ends that the caller makes, as in another network namespace.
func RelayBetween(listener net.Listener, target string, dial func(target string) (net.Conn, error)) *Relay {
	r := &Relay{listener: listener, target: target, dial: dial, links: map[*link]bool{}}
	r.released.L = &r.mu
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go r.serve(&link{near: near})
		}
	}()
	return r
}

// Address returns host:port.
func (r *Relay) Address() string { return r.listener.Addr().String() }

// Connections returns how many it has accepted, and how many of those are open.
func (r *Relay) Connections() (accepted, open int) {
	r.locked(func() { accepted, open = r.accepted, len(r.links) })
	return accepted, open
}

// LeadTo sets the target of new connections. With none, it hangs up on them.
func (r *Relay) LeadTo(target string) { r.locked(func() { r.target = target }) }

// Hold delays all traffic, new connections too, until it is unset. Nothing is lost.
func (r *Relay) Hold(held bool) {
	r.locked(func() { r.held = held })
	r.released.Broadcast()
}

// Mute drops what the target says, until it is unset.
func (r *Relay) Mute(muted bool) { r.locked(func() { r.muted = muted }) }

// Limit breaks each of the next so many connections once it has carried that many bytes one way.
func (r *Relay) Limit(connections int, bytes int64) {
	r.locked(func() { r.limited, r.limit = connections, bytes })
}

// Cut closes both ends of the open connections.
func (r *Relay) Cut() { r.each(r.drop) }

// Swallow has the open connections drop all that they are given, a hang-up too, until they are cut.
func (r *Relay) Swallow() { r.each(func(l *link) { l.dead = true }) }

// Strand closes the near end of the open connections. The target hears nothing of it until they are cut.
func (r *Relay) Strand() {
	r.each(func(l *link) {
		l.dead = true
		_ = l.near.Close()
	})
}

// Close stops listening, and cuts all connections.
func (r *Relay) Close() {
	_ = r.listener.Close()
	r.locked(func() { r.closed = true })
	r.released.Broadcast()
	r.Cut()
}

func (r *Relay) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *Relay) each(do func(*link)) {
	r.locked(func() {
		for l := range r.links {
			do(l)
		}
	})
}

// drop and awaitRelease need the lock.
func (r *Relay) drop(l *link) {
	delete(r.links, l)
	if _ = l.near.Close(); l.far != nil {
		_ = l.far.Close()
	}
}

func (r *Relay) awaitRelease() {
	for r.held && !r.closed {
		r.released.Wait()
	}
}

func (r *Relay) serve(l *link) {
	var target string
	r.locked(func() {
		r.accepted++
		r.links[l] = true
		if r.awaitRelease(); !r.closed {
			target = r.target
		}
	})
	far, err := net.Conn(nil), errors.ErrUnsupported
	if target != "" {
		far, err = r.dial(target)
	}
	r.locked(func() {
		if l.far = far; err != nil || !r.links[l] {
			r.drop(l)
			return
		}
		budget := int64(math.MaxInt64)
		if r.limited > 0 {
			r.limited, budget = r.limited-1, r.limit
		}
		go r.carry(l, l.near, far, budget)
		go r.carry(l, far, l.near, budget)
	})
}

func (r *Relay) carry(l *link, to, from net.Conn, budget int64) {
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer[:min(int64(len(buffer)), budget)])
		var dead, muted bool
		r.locked(func() {
			r.awaitRelease()
			dead, muted = l.dead, r.muted && from == l.far
		})
		if dead && err != nil {
			return
		} else if dead {
			continue
		}
		if !muted && err == nil {
			_, err = to.Write(buffer[:n])
		}
		if budget -= int64(n); err != nil || budget == 0 {
			r.locked(func() {
				if !l.dead {
					r.drop(l)
				}
			})
			return
		}
	}
}
