package redis

import (
	"context"
	"slices"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
)

// largestPage bounds the names in one reply to a scan.
const largestPage = 10000

// scanner reads one split. Its position is always that after its last row, so it goes on
// after a lost connection just as after a restore.
type scanner struct {
	*reading
	env  connector.ReaderEnv
	send connector.Send
	rows *rows
	at   position

	session *session
	node    *link
	// room is how many members to ask for at once; see [scanner.measure].
	room    int
	untyped bool // the server is older than SCAN's TYPE
}

func (s *scanner) run(ctx context.Context, session *session) (err error) {
	s.session = session
	for len(s.at.Slots) > 0 {
		if err := s.begin(ctx); err != nil {
			return err
		}
		if err := s.scan(ctx); err != nil {
			return err
		}
		if err := s.end(ctx); err != nil {
			return err
		}
	}
	return nil
}

// begin starts a pass over the node that has the first unread slot, or takes one up again.
func (s *scanner) begin(ctx context.Context) (err error) {
	p, first := &s.at.Pass, s.at.Slots[0][0]
	if len(p.Slots) > 0 {
		first = p.Slots[0][0]
	}
	if s.node, err = s.session.link(ctx, s.session.owner(first)); err != nil {
		return err
	}
	info, err := s.node.text(ctx, "info", "server")
	if err != nil {
		return err
	}
	process := property(info, "run_id:")
	if len(p.Slots) > 0 && process != "" && process == p.Process {
		return nil
	}
	if len(p.Keys.names) > 0 || p.Inside.Key != nil {
		warning := codeKeysMoved.Warnf("%s is not known to be the process that was being read, so %s starts over on it and repeats rows", s.node, s.table.ID)
		if process == "" {
			warning.Fix("grant +info, so that a scan can resume")
		}
		diag.Log(s.env.Log, warning)
	}
	owned := s.session.slotsAt(s.node.address)
	*p = pass{Process: process, Slots: slotsWhere(func(slot int) bool { return s.at.Slots.has(slot) && owned.has(slot) })}
	return nil
}

// end counts the slots that the node has had throughout as read. Keys of the others may have
// left before the scan came to them, so they get another pass.
func (s *scanner) end(ctx context.Context) error {
	p := &s.at.Pass
	if s.session.mode == clusterMode {
		nodes, err := s.node.text(ctx, "cluster", "nodes")
		if err != nil {
			return err
		}
		if strings.Contains(nodes, "->-") {
			return diag.Transient(codeRedisRefused.Errorf("%s is moving a slot to another node", s.node).Fix("let the resharding finish"))
		}
		if err := s.session.locate(ctx, s.node); err != nil {
			return err
		}
	}
	owned := s.session.slotsAt(s.node.address)
	s.at.Slots = slotsWhere(func(slot int) bool { return s.at.Slots.has(slot) && (!p.Slots.has(slot) || !owned.has(slot)) })
	if *p = (pass{}); len(s.at.Slots) > 0 {
		diag.Log(s.env.Log, codeKeysMoved.Warnf("slots have left %s, so %s reads them anew and may repeat rows", s.node, s.table.ID))
	}
	return nil
}

func (s *scanner) scan(ctx context.Context) error {
	p := &s.at.Pass
	for {
		names, next, err := s.page(ctx)
		if err != nil {
			return err
		}
		var keys []*key
		for _, name := range names {
			k := &key{name: name, digest: digestOf(name)}
			own := strings.HasPrefix(name, ownPrefix)
			if !own && p.Slots.has(s.session.slot(name)) && !p.Keys.seen(k.digest) {
				keys = append(keys, k)
			}
		}
		if err := s.readKeys(ctx, keys); err != nil || next == 0 {
			return err
		}
		p.Keys.turn(next)
	}
}

// page returns the keys at the cursor, and the next cursor.
func (s *scanner) page(ctx context.Context) (names []string, next uint64, err error) {
	if !strings.ContainsAny(s.pattern, `*?[\`) {
		return []string{s.pattern}, 0, nil
	}
	args := []any{"scan", s.at.Pass.Keys.page, "match", s.pattern, "count", min(s.pageSize, largestPage)}
	if !s.untyped {
		args = append(args, "type", string(s.kind))
	}
	page := goredis.NewScanCmd(ctx, nil, args...)
	if err = s.node.call(ctx, page); replied(err, "ERR syntax") && !s.untyped {
		s.untyped = true
		return s.page(ctx)
	}
	names, next = page.Val()
	return names, next, err
}

// passOver reports whether a reply means that the key is not to be read here: it has gone,
// is of another type, or is on another node, where its slot will be read.
func (s *scanner) passOver(k *key, reply goredis.Cmder) (bool, error) {
	switch err := reply.Err(); {
	case err == nil:
		return false, nil
	case replied(err, string(goredis.Nil), "WRONGTYPE"):
		return true, nil
	case s.session.mode == clusterMode && replied(err, "MOVED", "ASK"):
		if p, moved := &s.at.Pass, slotOf(k.name); p.Slots.has(moved) {
			p.Slots = slotsWhere(func(slot int) bool { return slot != moved && p.Slots.has(slot) })
		}
		return true, nil
	}
	return false, request{Cmder: reply, key: k.name}.failure()
}

// pause sends the batch if it is full. The position must be that after its last row.
func (s *scanner) pause() error {
	if !s.rows.batch.Full() {
		return nil
	}
	return s.flush()
}

func (s *scanner) flush() error {
	if s.rows.batch.Len() == 0 {
		return nil
	}
	return s.send(s.rows.batch.Chunk(storedPosition.Encode(s.at)))
}

// resumeFirst moves the key that was read in part to the front.
func (s *scanner) resumeFirst(keys []*key) {
	if i := slices.IndexFunc(keys, s.resumes); i > 0 {
		k := keys[i]
		copy(keys[1:], keys[:i])
		keys[0] = k
	}
}

func (s *scanner) resumes(k *key) bool { return string(s.at.Pass.Inside.Key) == string(k.digest[:]) }
