package redis

import (
	"context"
	"fmt"
	"maps"
	"slices"

	goredis "github.com/redis/go-redis/v9"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connector/stored"
	"github.com/culvert-sync/culvert/internal/diag"
)

// A push cannot be repeated or taken back, so lists are written in two phases.
//
// The commands of one checkpoint wait in a stage: a list of packed commands, one list for each
// slot that they touch. Prepare ends it with a seal. Publishing runs and removes commands
// in one script, so each runs once however often that is called. The seal stays until the next
// checkpoint, and tells a stage that was published from one that has vanished. A set
// for each sink of a job, its index, names its stages.
const seal = "sealed"

type token struct {
	Lane  string   `json:"lane"`  // see laneName
	Order [3]int64 `json:"order"` // generation, attempt, and the count of that attempt's stages
	Slots []int    `json:"slots"`
}

var storedToken = stored.Format[token]{Name: "token", Version: 1, Sound: token.sound}

func (t token) sound() bool {
	return !slices.ContainsFunc(t.Slots, func(slot int) bool { return slot < 0 || slot >= slotCount })
}

func (t token) key(slot int) string {
	return fmt.Sprintf("%s%d.%d:%d:{%s}", t.Lane, t.Order[0], t.Order[1], t.Order[2], slotTags()[slot])
}

func indexKey(life connector.Life, sink int) string {
	return fmt.Sprintf("%s%s:%d:stages", ownPrefix, life.Incarnation, sink)
}

// stage is what a writer has staged since its last checkpoint.
type stage struct {
	session  *session
	index    string
	token    token
	keys     map[int][]byte // by slot
	lengths  map[int]int64  // by slot
	previous []string       // the keys of the last token

	pushes, expiry, names pipeline
	packed                []byte
}

func newStage(s *session, lane connector.Lane, sink int) *stage {
	return &stage{
		session: s, index: indexKey(lane.Job.Life(), sink), keys: map[int][]byte{}, lengths: map[int]int64{},
		token: token{Lane: laneName(lane, sink), Order: [3]int64{lane.Epoch.Generation, lane.Epoch.Attempt, 1}},
	}
}

func (s *stage) add(ctx context.Context, p *pipeline, seconds []byte) error {
	s.pushes.reset()
	s.names.reset()
	for _, c := range p.commands {
		slot := 0
		if s.session.mode == clusterMode {
			slot = slotOf(string(p.word(c.first)))
		}
		if s.keys[slot] == nil {
			s.keys[slot] = []byte(s.token.key(slot))
			s.names.add(0, saddVerb, []byte(s.index), s.keys[slot])
		}
		s.push(slot, p, c)
		if c.grows && seconds != nil {
			s.expiry.reset()
			s.expiry.add(0, expireVerb, p.word(c.first), seconds)
			s.push(slot, &s.expiry, s.expiry.commands[0])
		}
	}
	// The index comes first, so that no stage is ever unknown to it.
	if err := s.session.call(ctx, s.names.build(ctx)...); err != nil {
		return err
	}
	return s.session.call(ctx, s.pushes.build(ctx)...)
}

func (s *stage) push(slot int, p *pipeline, c command) {
	s.packed = p.pack(s.packed[:0], c)
	s.pushes.add(0, rpushVerb, s.keys[slot], s.packed)
	s.lengths[slot]++
}

// seal ends the stage, and starts the next.
func (s *stage) seal(ctx context.Context) (connector.Token, error) {
	if len(s.keys) == 0 {
		return nil, nil
	}
	if err := s.dropSeals(ctx); err != nil {
		return nil, err
	}
	s.token.Slots = slices.Sorted(maps.Keys(s.keys))
	lengths, requests := make([]*goredis.IntCmd, len(s.keys)), make([]request, len(s.keys))
	for i, slot := range s.token.Slots {
		key := string(s.keys[slot])
		lengths[i] = goredis.NewIntCmd(ctx, "rpush", key, seal)
		requests[i], s.previous = request{Cmder: lengths[i], key: key}, append(s.previous, key)
	}
	if err := s.session.call(ctx, requests...); err != nil {
		return nil, err
	}
	for i, slot := range s.token.Slots {
		if lengths[i].Val() != s.lengths[slot]+1 {
			return nil, diag.Transient(codeRedisRefused.Errorf("the stage %s was evicted or deleted while it was written", requests[i].key))
		}
	}
	data := storedToken.Encode(s.token)
	s.token.Order[2]++
	clear(s.keys)
	clear(s.lengths)
	return data, nil
}

// dropSeals removes what is left of the last stage if it was published. Its checkpoint has settled by now.
func (s *stage) dropSeals(ctx context.Context) error {
	lengths, requests := make([]*goredis.IntCmd, len(s.previous)), make([]request, len(s.previous))
	for i, key := range s.previous {
		lengths[i] = goredis.NewIntCmd(ctx, "llen", key)
		requests[i] = request{Cmder: lengths[i], key: key}
	}
	if err := s.session.call(ctx, requests...); err != nil {
		return err
	}
	var published []string
	for i, key := range s.previous {
		if lengths[i].Val() == 1 {
			published = append(published, key)
		}
	}
	s.previous = nil
	return dropStages(ctx, s.session, s.index, published)
}

// unsealed returns the keys that no token names yet.
func (s *stage) unsealed() (keys []string) {
	for _, key := range s.keys {
		keys = append(keys, string(key))
	}
	return keys
}

// dropStages has the server free the stages in the background, since they may be large.
func dropStages(ctx context.Context, s *session, index string, keys []string) error {
	var stages, names pipeline
	for _, key := range keys {
		stages.add(0, unlinkVerb, []byte(key))
		names.add(0, sremVerb, []byte(index), []byte(key))
	}
	if err := s.call(ctx, stages.build(ctx)...); err != nil {
		return err
	}
	return s.call(ctx, names.build(ctx)...)
}
