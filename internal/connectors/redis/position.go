package redis

import (
	"encoding/json"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/culvert-sync/culvert/internal/connector/stored"
)

var (
	storedState    = stored.Format[division]{Name: "state", Version: 1, Sound: division.sound}
	storedSpec     = stored.Format[splitSpec]{Name: "split", Version: 1, Sound: splitSpec.sound}
	storedPosition = stored.Format[position]{Name: "position", Version: 1, Sound: position.sound}
)

// division is the enumerator's state.
type division struct {
	Parts []slots `json:"parts"`
}

type splitSpec struct {
	Table string `json:"table"`
	Slots slots  `json:"slots"`
}

// position holds digests and no keys or values, which may be secret.
type position struct {
	Slots slots `json:"slots"` // those that are not yet read
	Pass  pass  `json:"pass,omitzero"`
}

// pass is one scan of one node.
type pass struct {
	Slots slots `json:"slots"` // nil between passes
	// Process is the server's run id, if it tells. A cursor means nothing to another process.
	Process string `json:"process"`
	Keys    cursor `json:"keys"`
	Inside  inside `json:"inside,omitzero"`
}

// inside is a position in a key that has been read in part.
type inside struct {
	Key []byte `json:"key"` // a digest
	// Members is for a set or a hash.
	Members cursor `json:"members"`
	// Offset counts the members of a list or a sorted set, and Last is the digest of the last.
	Offset int    `json:"offset"`
	Last   []byte `json:"last"`
}

func (d division) sound() bool {
	return !slices.ContainsFunc(d.Parts, func(s slots) bool { return !s.valid() })
}

func (s splitSpec) sound() bool { return s.Slots.valid() }

func (p position) sound() bool {
	return p.Slots.valid() && p.Pass.Slots.valid() && p.Pass.Inside.Offset >= 0
}

const digestSize = 16

type digest [digestSize]byte

func digestOf(name string) digest { return xxh3.HashString128(name).Bytes() }

// How many names a cursor remembers from before its page: in memory, and when stored.
const rememberedNames, storedNames = 1 << 16, 64

// cursor follows a SCAN, SSCAN or HSCAN and tells which names are new.
//
// A scan repeats names only when the table shrinks under it, so that the bucket it is at
// takes in those that it has just left. The latest names are thus all it must remember.
// They also let it resume inside a page, by asking for that page again.
type cursor struct {
	page      uint64
	names     []digest // oldest first
	pageStart int      // in names
	index     map[digest]struct{}
	// repeats counts down the names that may still come again after a resume. The scan
	// may now be paged differently, so until then all names are stored.
	repeats int
}

type storedCursor struct {
	Page uint64 `json:"page"`
	Seen []byte `json:"seen"`
}

func (c cursor) MarshalJSON() ([]byte, error) {
	from := max(0, c.pageStart-storedNames)
	if c.repeats > 0 {
		from = 0
	}
	stored := storedCursor{Page: c.page}
	for _, d := range c.names[from:] {
		stored.Seen = append(stored.Seen, d[:]...)
	}
	return json.Marshal(stored)
}

func (c *cursor) UnmarshalJSON(data []byte) error {
	var stored storedCursor
	err := json.Unmarshal(data, &stored)
	*c = cursor{page: stored.Page}
	for rest := stored.Seen; len(rest) >= digestSize; rest = rest[digestSize:] {
		c.names = append(c.names, digest(rest))
	}
	c.repeats = len(c.names) + largestPage
	return err
}

// seen reports whether a name has been noted.
func (c *cursor) seen(d digest) bool {
	if c.index == nil {
		c.index = make(map[digest]struct{}, len(c.names))
		for _, name := range c.names {
			c.index[name] = struct{}{}
		}
	}
	_, ok := c.index[d]
	return ok
}

func (c *cursor) note(d digest) {
	c.names, c.repeats = append(c.names, d), max(0, c.repeats-1)
	if c.index != nil {
		c.index[d] = struct{}{}
	}
}

// turn moves on to the next page.
func (c *cursor) turn(page uint64) {
	if len(c.names) > 2*rememberedNames {
		c.names, c.index = slices.Clone(c.names[len(c.names)-rememberedNames:]), nil
	}
	c.page, c.pageStart = page, len(c.names)
}
