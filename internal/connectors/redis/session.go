package redis

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/retry"
)

// session holds a link to each node that it has needed, and routes commands by key. A
// single server counts as a cluster whose one node has every slot. It is used by one goroutine.
type session struct {
	*server
	links  map[string]*link
	owners []string // addresses by slot; nil for a single server
	// greet, if set, runs on each new link before any other use.
	greet func(context.Context, *link) error
}

// connect returns a session that has reached one node.
func (c *server) connect(ctx context.Context, greet func(context.Context, *link) error) (_ *session, err error) {
	for _, seed := range c.seeds() {
		s := &session{server: c, links: map[string]*link{}, greet: greet}
		var first *link
		if first, err = s.link(ctx, seed); err == nil {
			err = s.locate(ctx, first)
		}
		if err == nil {
			return s, nil
		}
		if s.close(); !diag.IsTransient(err) {
			break
		}
	}
	return nil, err
}

// use runs work in a new session, and again in another after a transient error.
func (c *server) use(ctx context.Context, log *slog.Logger, work func(*session) error) error {
	return retry.Policy{Log: log}.Do(ctx, name, func() error {
		s, err := c.connect(ctx, nil)
		if err != nil {
			return err
		}
		defer s.close()
		return work(s)
	})
}

func (s *session) close() {
	for _, l := range s.links {
		l.close()
	}
}

func (s *session) link(ctx context.Context, address string) (*link, error) {
	if l := s.links[address]; l != nil {
		return l, nil
	}
	l, err := s.dial(ctx, address)
	if err != nil {
		return nil, err
	}
	s.links[address] = l
	if s.greet == nil {
		return l, nil
	}
	if err := s.greet(ctx, l); err != nil {
		return nil, err
	}
	// A session that was fenced off on its other links must not go on over this one.
	return l, s.ping(ctx)
}

func (s *session) ping(ctx context.Context) error {
	for _, l := range s.links {
		if err := l.ping(ctx); err != nil {
			return err
		}
	}
	return nil
}

// locate asks a node who has each slot.
func (s *session) locate(ctx context.Context, l *link) error {
	if s.mode == singleMode {
		return nil
	}
	ranges := goredis.NewClusterSlotsCmd(ctx, "cluster", "slots")
	if err := l.call(ctx, ranges); err != nil {
		return err
	}
	owners := make([]string, slotCount)
	for _, r := range ranges.Val() {
		if len(r.Nodes) > 0 {
			address := resolve(r.Nodes[0].Addr, l.address)
			for slot := max(r.Start, 0); slot <= min(r.End, slotCount-1); slot++ {
				owners[slot] = address
			}
		}
	}
	if slot := slices.Index(owners, ""); slot >= 0 {
		return diag.Transient(codeRedisRefused.Errorf("%s knows no node for slot %d", l, slot).Fix("check the cluster with redis-cli --cluster check"))
	}
	s.owners = owners
	return nil
}

// resolve completes an address that a node gave. One without a host has the node's own.
func resolve(address, node string) string {
	colon := strings.LastIndexByte(address, ':')
	host := strings.Trim(address[:max(colon, 0)], "[]")
	if host == "" || host == "?" {
		host, _, _ = net.SplitHostPort(node)
	}
	return net.JoinHostPort(host, address[colon+1:])
}

func (s *session) slot(key string) int {
	if s.mode == singleMode {
		return 0
	}
	return slotOf(key)
}

func (s *session) owner(slot int) string {
	if s.mode == singleMode {
		return s.seeds()[0]
	}
	return s.owners[slot]
}

func (s *session) primaries() []string {
	if s.mode == singleMode {
		return s.seeds()
	}
	return slices.Compact(slices.Sorted(slices.Values(s.owners)))
}

func (s *session) linkAll(ctx context.Context) error {
	for _, address := range s.primaries() {
		if _, err := s.link(ctx, address); err != nil {
			return err
		}
	}
	return nil
}
