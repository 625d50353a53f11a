package edgesocket

import (
	"cmp"
	"maps"
	"slices"

	"github.com/culvert-sync/culvert/internal/connector/stored"
	"github.com/culvert-sync/culvert/internal/edge/wire"
)

var storedPosition = stored.Format[position]{Name: "position", Version: 1}

// Bounds of a position, which the notes state. Whoever has been quiet for longest is
// forgotten first.
const (
	maxWALs    = 16384
	maxClients = 1024
	maxSpans   = 256 // of one client
)

// position is all that the lane has been given.
type position struct {
	// Clock counts batches and parcels, so as to tell who has been quiet for longest.
	Clock   int64                     `json:"clock"`
	Parcel  int64                     `json:"parcel"` // the last one read from the inbox
	WALs    map[string]walPosition    `json:"wals"`
	Clients map[string]clientPosition `json:"clients"` // by IP address
}

type walPosition struct {
	Last wire.Mark `json:"last"`
	// Part is set while the lane has only the first events of a later batch.
	Part part  `json:"part,omitzero"`
	Seen int64 `json:"seen"`
}

type part struct {
	Of     wire.Mark `json:"of"`
	Events int       `json:"events"`
}

type clientPosition struct {
	IDs  spans `json:"ids"`
	Seen int64 `json:"seen"`
}

func parsePosition(data []byte) (*position, error) {
	p, err := storedPosition.Decode(data)
	if err != nil {
		return nil, err
	}
	if p.WALs == nil {
		p.WALs = map[string]walPosition{}
	}
	if p.Clients == nil {
		p.Clients = map[string]clientPosition{}
	}
	return &p, nil
}

func (p *position) encode() []byte {
	forgetQuietest(p.WALs, maxWALs, func(w walPosition) int64 { return w.Seen })
	forgetQuietest(p.Clients, maxClients, func(c clientPosition) int64 { return c.Seen })
	return storedPosition.Encode(*p)
}

func forgetQuietest[V any](m map[string]V, keep int, seen func(V) int64) {
	if len(m) <= keep {
		return
	}
	keys := slices.SortedFunc(maps.Keys(m), func(a, b string) int { return cmp.Compare(seen(m[a]), seen(m[b])) })
	for _, key := range keys[:len(keys)-keep] {
		delete(m, key)
	}
}

// passEvents notes that the lane has the first events of a batch, or all of them.
func (p *position) passEvents(wal string, batch wire.Mark, events int, all bool) {
	p.Clock++
	w := walPosition{Last: batch, Seen: p.Clock}
	if !all {
		w.Last, w.Part = p.WALs[wal].Last, part{Of: batch, Events: events}
	}
	p.WALs[wal] = w
}

func (p *position) passParcel(number int64, records []record) {
	p.Clock++
	p.Parcel = number
	for _, r := range records {
		p.Clients[r.client] = clientPosition{IDs: p.Clients[r.client].IDs.with(r.id), Seen: p.Clock}
	}
}

// span is an unbroken run of ids: the first and the last.
type span [2]int64

// spans is a set of ids, in rising order with a gap between any two spans.
type spans []span

// search returns the place of the first span that does not end before id.
func (s spans) search(id int64) int {
	i, _ := slices.BinarySearchFunc(s, id, func(s span, id int64) int { return cmp.Compare(s[1], id) })
	return i
}

// runEnd returns the last id of the span that holds id, or 0.
func (s spans) runEnd(id int64) int64 {
	if i := s.search(id); i < len(s) && s[i][0] <= id {
		return s[i][1]
	}
	return 0
}

// with adds an id, in place. Past maxSpans it drops the lowest span but the id's own.
func (s spans) with(id int64) spans {
	i := s.search(id - 1)
	if i == len(s) || s[i][0]-1 > id {
		s = slices.Insert(s, i, span{id, id})
	}
	s[i] = span{min(s[i][0], id), max(s[i][1], id)}
	if i+1 < len(s) && s[i+1][0]-1 == id {
		s[i][1] = s[i+1][1]
		s = slices.Delete(s, i+1, i+2)
	}
	switch {
	case len(s) <= maxSpans:
		return s
	case i == 0:
		return slices.Delete(s, 1, 2)
	}
	return slices.Delete(s, 0, 1)
}
