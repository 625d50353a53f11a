package redis

import (
	"context"

	goredis "github.com/redis/go-redis/v9"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/scalar"
)

// members asks for a range of a list or a sorted set, with both ends.
func (s *scanner) members(ctx context.Context, k *key, first, last int) *goredis.StringSliceCmd {
	verb := "lrange"
	if s.kind == zsetType {
		verb = "zrange"
	}
	return goredis.NewStringSliceCmd(ctx, verb, &k.name, first, last)
}

// ask runs a command on a key, and reports whether the key was there for it.
func (s *scanner) ask(ctx context.Context, k *key, c goredis.Cmder) (bool, error) {
	if err := s.node.send(ctx, c); err != nil {
		return false, err
	}
	gone, err := s.passOver(k, c)
	return !gone && err == nil, err
}

// readOrdered reads a list or a sorted set by index. Each page starts with the last member
// of the one before, which shows whether the members have shifted.
func (s *scanner) readOrdered(ctx context.Context, k *key) error {
	in := &s.at.Pass.Inside
	if k.reply != nil {
		return s.addOrdered(k, k.reply.Val())
	}
	for {
		overlap, wanted := min(in.Offset, 1), s.room
		page := s.members(ctx, k, in.Offset-overlap, in.Offset+wanted-1)
		if there, err := s.ask(ctx, k, page); !there {
			return err
		}
		values := page.Val()
		s.measure(len(values), textSize(values))
		if overlap > 0 && (len(values) == 0 || !in.endsWith(values[0])) {
			var err error
			if values, err = s.realign(ctx, k); err != nil || len(values) == 0 {
				return err
			}
			overlap, wanted = 0, 0
		}
		if err := s.addOrdered(k, values[overlap:]); err != nil || len(values)-overlap < wanted {
			return err
		}
	}
}

func (in *inside) endsWith(value string) bool {
	d := digestOf(value)
	return string(in.Last) == string(d[:])
}

// realign looks near the offset for the last member that was read, and returns those after it.
func (s *scanner) realign(ctx context.Context, k *key) ([]string, error) {
	in, reach := &s.at.Pass.Inside, max(s.room, firstRoom)
	first := max(0, in.Offset-1-reach)
	page := s.members(ctx, k, first, in.Offset+reach)
	if there, err := s.ask(ctx, k, page); !there {
		return nil, err
	}
	values, expected := page.Val(), in.Offset-1-first
	for distance := range reach + 1 {
		for _, i := range [2]int{expected + distance, expected - distance} {
			if i >= 0 && i < len(values) && in.endsWith(values[i]) {
				in.Offset = first + i + 1
				return values[i+1:], nil
			}
		}
	}
	diag.Log(s.env.Log, codeKeysMoved.Warnf("%s changed while it was read, so members may be missed or repeated", scalar.Quote([]byte(k.name))))
	return values[min(expected+1, len(values)):], nil
}

func (s *scanner) addOrdered(k *key, values []string) error {
	in := &s.at.Pass.Inside
	for _, value := range values {
		s.rows.addValue(k.name, value)
		d := digestOf(value)
		in.Key, in.Offset, in.Last = k.digest[:], in.Offset+1, append(in.Last[:0], d[:]...)
		if err := s.pause(); err != nil {
			return err
		}
	}
	return nil
}

// walk visits the members of a set or the entries of a hash that the cursor has not seen.
// It stops if visit returns false.
func (s *scanner) walk(ctx context.Context, k *key, c *cursor, visit func(name, value string) (bool, error)) error {
	verb, step := "sscan", 1
	if s.kind == hashType {
		verb, step = "hscan", 2
	}
	for {
		var values []string
		var next uint64
		if k.reply != nil {
			values = k.reply.Val()
		} else {
			page := goredis.NewScanCmd(ctx, nil, verb, &k.name, c.page, "count", s.room)
			if there, err := s.ask(ctx, k, page); !there {
				return err
			}
			values, next = page.Val()
			s.measure(len(values)/step, textSize(values))
		}
		for i := 0; i+step <= len(values); i += step {
			if d := digestOf(values[i]); k.reply != nil || !c.seen(d) {
				c.note(d)
				if more, err := visit(values[i], values[i+step-1]); !more || err != nil {
					return err
				}
			}
		}
		if next == 0 {
			return nil
		}
		c.turn(next)
	}
}

// readUnordered gives a row for each member of a set, or each entry of a hash.
func (s *scanner) readUnordered(ctx context.Context, k *key) error {
	in := &s.at.Pass.Inside
	return s.walk(ctx, k, &in.Members, func(name, value string) (bool, error) {
		if in.Key = k.digest[:]; s.kind == hashType {
			s.rows.addEntry(k.name, name, value)
		} else {
			s.rows.addValue(k.name, value)
		}
		return true, s.pause()
	})
}

func (s *scanner) readHash(ctx context.Context, k *key) error {
	if s.hashMode == entriesMode || s.resumes(k) {
		return s.readUnordered(ctx, k)
	}
	var pairs []string
	size, entries, objects := 0, 0, true
	// Only the fields that a column wants are kept, so the hash may be of any size.
	err := s.walk(ctx, k, new(cursor), func(name, value string) (bool, error) {
		entries, objects = entries+1, objects && isObject(value)
		if s.asJSON || s.rows.wants(name) {
			pairs, size = append(pairs, name, value), size+len(name)+len(value)
		}
		return size <= format.MaxRecord, nil
	})
	switch {
	case err != nil || entries == 0:
	case size > format.MaxRecord:
		s.rows.tooLarge(k.name)
	case s.hashMode == kvMode && pairs == nil && objects:
		return s.readUnordered(ctx, k)
	default:
		s.rows.addHash(k.name, pairs)
	}
	return err
}
