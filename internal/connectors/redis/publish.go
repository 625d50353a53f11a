package redis

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/retry"
)

// publishScript runs some of a stage's commands. It returns how many are left, or -1 if the
// stage has vanished. A command that fails stays, and all before it are gone. The keys
// that the commands name are in the stage's slot. It stops after a few milliseconds' work,
// since no other client is served meanwhile; LREM may search its whole list.
const publishScript = `
if redis.call('lindex', KEYS[1], -1) ~= ARGV[1] then return -1 end
local allowed, work = {lpush = true, lrem = true, expire = true}, 0
while work < 10000 do
  local packed = redis.call('lindex', KEYS[1], 0)
  if packed == ARGV[1] then break end
  local command = cmsgpack.unpack(packed)
  if not allowed[command[1]] then return redis.error_reply('ERR the stage holds a foreign command') end
  local reply = redis.pcall(unpack(command))
  if type(reply) == 'table' and reply.err then return redis.error_reply(reply.err .. ': ' .. string.sub(command[2], 1, 100)) end
  redis.call('lpop', KEYS[1])
  work = work + #command + #packed / 500 + (command[1] == 'lrem' and redis.call('llen', command[2]) / 10 or 0)
end
return redis.call('llen', KEYS[1]) - 1`

// stagingSink writes lists in two phases; see [stage].
type stagingSink struct {
	*sink
	direct sync.Once

	mu      sync.Mutex
	writers int
	spare   []*session // for publishing, kept while a writer is open
}

func (s *stagingSink) Traits() connector.SinkTraits {
	return connector.SinkTraits{Guarantee: connector.ExactlyOnce, Strict: s.demanded(), LowLatency: true, Rewrites: true}
}

func (s *stagingSink) demanded() bool { return s.set.Has("is_exactly_once") }

// mayStage reports whether the user may run scripts and keep stages.
func (s *stagingSink) mayStage(ctx context.Context, session *session, job connector.Job) (bool, error) {
	index := indexKey(job.Life(), s.index)
	err := session.call(ctx, request{Cmder: goredis.NewCmd(ctx, "eval", "return 1", 1, index), key: index})
	if !forbidden(err) {
		return err == nil, err
	}
	problem := diag.WeakGuarantee.Errorf("rows cannot be staged, so a retry or a restore may push them again: %w", err).
		Fix("grant +eval +@list +@set +unlink ~%s*, or set is_exactly_once = false", ownPrefix)
	if s.demanded() {
		return false, problem
	}
	problem.Warning = true
	s.direct.Do(func() { diag.Log(s.log, problem) })
	return false, nil
}

// Probe implements [connector.Prober].
func (s *stagingSink) Probe(ctx context.Context) error {
	session, err := s.enter(ctx, connector.Lane{})
	if err != nil {
		return err
	}
	defer session.close()
	_, err = s.mayStage(ctx, session, connector.Job{})
	return err
}

func (s *stagingSink) Open(ctx context.Context, lane connector.Lane) (connector.Writer, error) {
	w, err := s.open(ctx, lane)
	if err != nil {
		return nil, err
	}
	staged, err := s.mayStage(ctx, w.session, lane.Job)
	if err != nil {
		_ = w.Close()
		return nil, err
	}
	if staged {
		w.stage = newStage(w.session, lane, s.index)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writers++
	return &stagingWriter{w, s}, nil
}

type stagingWriter struct {
	*writer
	owner *stagingSink
}

func (w *stagingWriter) Close() error {
	s := w.owner
	s.mu.Lock()
	if s.writers--; s.writers == 0 {
		for _, session := range s.spare {
			session.close()
		}
		s.spare = nil
	}
	s.mu.Unlock()
	err := w.writer.Close()
	if w.stage != nil && len(w.stage.keys) > 0 {
		w.abandon()
	}
	return err
}

// abandon tries once to remove what was staged and never prepared. Nothing can publish it,
// and a job that has failed may never run again to discard it.
func (w *stagingWriter) abandon() {
	const patience = 2 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	// The writer's own links may be what failed.
	if session, err := w.owner.connect(ctx, nil); err == nil {
		defer session.close()
		_ = dropStages(ctx, session, w.stage.index, w.stage.unsealed())
	}
}

// borrow is [server.use] with a session that outlasts it, since a stream publishes often.
func (s *stagingSink) borrow(ctx context.Context, job connector.Job, work func(*session) error) error {
	return retry.Policy{Log: job.Log}.Do(ctx, name, func() (err error) {
		var session *session
		s.mu.Lock()
		if last := len(s.spare) - 1; last >= 0 {
			session, s.spare = s.spare[last], s.spare[:last]
		}
		s.mu.Unlock()
		if session == nil {
			if session, err = s.connect(ctx, nil); err != nil {
				return err
			}
		}
		err = work(session)
		s.mu.Lock()
		defer s.mu.Unlock()
		if err == nil && s.writers > 0 {
			s.spare = append(s.spare, session)
		} else {
			session.close()
		}
		return err
	})
}

func parseTokens(stored []connector.Token) (tokens []token, err error) {
	for _, data := range stored {
		t, err := storedToken.Decode(data)
		if err != nil {
			return nil, err
		}
		tokens = append(tokens, t)
	}
	return tokens, nil
}

// Publish implements [connector.Publisher].
func (s *stagingSink) Publish(ctx context.Context, job connector.Job, stored []connector.Token) error {
	tokens, err := parseTokens(stored)
	if err != nil {
		return err
	}
	slices.SortStableFunc(tokens, func(a, b token) int { return slices.Compare(a.Order[:], b.Order[:]) })
	for _, t := range tokens {
		if err := s.borrow(ctx, job, func(session *session) error { return publish(ctx, session, t) }); err != nil {
			return err
		}
	}
	return nil
}

func publish(ctx context.Context, s *session, t token) error {
	for waiting := t.Slots; len(waiting) > 0; {
		left, requests := make([]*goredis.IntCmd, len(waiting)), make([]request, len(waiting))
		for i, slot := range waiting {
			key := t.key(slot)
			left[i] = goredis.NewIntCmd(ctx, "eval", publishScript, 1, key, seal)
			requests[i] = request{Cmder: left[i], key: key, settled: true}
		}
		// A script is refused a key that has already left for its slot's next node.
		if err := s.call(ctx, requests...); err != nil && strings.Contains(err.Error(), "non local key") {
			return diag.Transient(err)
		} else if err != nil {
			return err
		}
		var unfinished []int
		for i, slot := range waiting {
			if left[i].Val() < 0 {
				return codeStagedRowsLost.Errorf("the stage %s is gone", requests[i].key)
			} else if left[i].Val() > 0 {
				unfinished = append(unfinished, slot)
			}
		}
		waiting = unfinished
	}
	return nil
}

// Discard implements [connector.Publisher].
func (s *stagingSink) Discard(ctx context.Context, lane connector.Lane, keep []connector.Token) error {
	tokens, err := parseTokens(keep)
	if err != nil {
		return err
	}
	kept, own := map[string]bool{}, laneName(lane, s.index)
	for _, t := range tokens {
		for _, slot := range t.Slots {
			kept[t.key(slot)] = true
		}
	}
	return s.sweep(ctx, lane.Job, lane.Job.Life(), func(key string) bool {
		epoch, ok := epochIn(key, own)
		return ok && epoch.Compare(lane.Epoch) < 0 && !kept[key]
	})
}

// Finish implements [connector.Finisher].
func (s *stagingSink) Finish(ctx context.Context, job connector.Job, _ bool) error {
	for _, life := range job.Spent() {
		if err := s.sweep(ctx, job, life, func(key string) bool { return strings.HasPrefix(key, ownPrefix+life.Incarnation) }); err != nil {
			return err
		}
	}
	return nil
}

// sweep removes some of the stages in an index.
func (s *stagingSink) sweep(ctx context.Context, job connector.Job, life connector.Life, unwanted func(key string) bool) error {
	index := indexKey(life, s.index)
	return s.borrow(ctx, job, func(session *session) error {
		if staged, err := s.mayStage(ctx, session, job); !staged {
			return err
		}
		for cursor := uint64(0); ; {
			page := goredis.NewScanCmd(ctx, nil, "sscan", index, cursor, "count", 1000)
			if err := session.call(ctx, request{Cmder: page, key: index}); err != nil {
				return err
			}
			var keys []string
			keys, cursor = page.Val()
			keys = slices.DeleteFunc(keys, func(key string) bool { return !unwanted(key) })
			if err := dropStages(ctx, session, index, keys); err != nil || cursor == 0 {
				return err
			}
		}
	})
}
