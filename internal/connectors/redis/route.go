package redis

import (
	"context"
	"fmt"
	"strings"

	goredis "github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/scalar"
)

// request is a command with the key that it is routed by.
type request struct {
	goredis.Cmder
	key string
	// settled keeps it from following a slot that is on its way to another node.
	settled bool
	asked   string // the node that an ASK reply named
}

// failure explains the request's error reply, if it has one.
func (r request) failure() error {
	if r.Err() == nil {
		return nil
	}
	return explain(fmt.Sprintf("%s of %s", strings.ToUpper(r.Name()), scalar.Quote([]byte(r.key))), r.Err())
}

// call runs requests, and fails on the first error reply.
func (s *session) call(ctx context.Context, requests ...request) error {
	err := s.run(ctx, requests)
	for i := 0; err == nil && i < len(requests); i++ {
		err = requests[i].failure()
	}
	return err
}

// run sends requests as one pipeline to each node, and follows redirections. If it returns
// nil, each has its reply, which may be an error, and those of one key ran in order.
func (s *session) run(ctx context.Context, requests []request) error {
	const mostHops = 5
	for hops := 0; len(requests) > 0; hops++ {
		if hops == mostHops {
			return migrating(requests[0].key)
		}
		if err := s.spread(ctx, requests); err != nil || s.mode == singleMode {
			return err
		}
		var err error
		if requests, err = s.redirected(requests); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) spread(ctx context.Context, requests []request) error {
	byNode := map[string][]goredis.Cmder{}
	only := s.seeds()[0]
	for _, r := range requests {
		address := only
		if r.asked != "" {
			address = r.asked
			byNode[address] = append(byNode[address], goredis.NewStatusCmd(ctx, "asking"))
		} else if s.mode == clusterMode {
			address = s.owners[slotOf(r.key)]
		}
		byNode[address] = append(byNode[address], r.Cmder)
	}
	for address := range byNode {
		if _, err := s.link(ctx, address); err != nil {
			return err
		}
	}
	var group errgroup.Group
	for address, commands := range byNode {
		group.Go(diag.Guarded(func() error { return s.links[address].send(ctx, commands...) }))
	}
	return group.Wait()
}

// redirected returns the requests that must go to another node.
func (s *session) redirected(requests []request) (again []request, err error) {
	passedOn := map[string]bool{}
	for _, r := range requests {
		if !replied(r.Err(), "MOVED ", "ASK ") {
			if passedOn[r.key] { // it overtook an earlier command
				return nil, migrating(r.key)
			}
			continue
		}
		slot, words := slotOf(r.key), strings.Fields(r.Err().Error())
		passedOn[r.key] = true
		target := resolve(words[len(words)-1], s.owners[slot])
		switch r.asked = ""; {
		case words[0] == "MOVED":
			s.owners[slot] = target
		case r.settled:
			return nil, migrating(r.key)
		default:
			r.asked = target
		}
		r.SetErr(nil)
		again = append(again, r)
	}
	return again, nil
}

func migrating(key string) error {
	return diag.Transient(codeRedisRefused.Errorf("slot %d is being moved to another node", slotOf(key)).Fix("let the resharding finish"))
}
