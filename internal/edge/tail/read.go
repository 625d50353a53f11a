package tail

import (
	"bytes"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/culvert-sync/culvert/internal/diag"
)

const (
	// turnSize is how much of one file is read before the next has its turn.
	turnSize = 64 << 10
	// maxHeld bounds what is kept in memory of a file's unfinished event.
	maxHeld = 64 << 10
	// handover is how long a writer is given to finish an event in a rotated
	// file once the next one has begun.
	handover = time.Second
	// pageSize divides the size of a file whose writer has flushed a full buffer.
	pageSize = 4096
)

// pending describes the bytes at the end of a file that are in no event yet.
type pending struct {
	event   bool // whole lines of a multiline event
	partial bool // a line with no terminator
	torn    bool // which by all signs has more to come
}

func (p pending) any() bool { return p.event || p.partial }

// due returns what f has waited for long enough.
func (t *Tailer) due(f *file) flush {
	p, silence := f.pending, f.silence()
	eventWait := t.cfg.Multiline.FlushTimeout
	switch {
	case !p.any() || f.unread():
		return flushNothing
	case f.Gone != 0 || t.finished(f) || silence >= handover && f.superseded():
		return flushAll
	case p.partial && silence < t.cfg.PartialLine, p.event && silence < eventWait:
		return flushNothing
	case !p.torn || silence >= t.cfg.CloseInactive:
		return flushAll
	case p.event:
		return flushEvent
	}
	return flushNothing
}

// superseded reports whether the writer has gone on to a newer file.
func (f *file) superseded() bool {
	for n := f.next; n != nil; n = n.next {
		if n.Size > 0 {
			return f.rotated() || f.Name != f.Family
		}
	}
	return false
}

// waits reports whether an older generation of f's log has to be read first.
func (t *Tailer) waits(f *file) bool {
	for p := f.prev; p != nil; p = p.prev {
		finishing := p.pending.any() && (p.Gone != 0 || p.silence() >= handover || t.now.Sub(p.moved) < 2*handover) && p.superseded()
		if !p.failed && (p.stale || p.unread() || finishing) {
			return true
		}
	}
	return false
}

// turn reads a piece of f if it has one to read, and reports whether it did.
// It reads only as far as the last poll saw, which looked at newer generations
// first: whatever was written before these lines is then already read.
func (t *Tailer) turn(b *Batch, limit int, f *file) bool {
	how := t.due(f)
	if !f.unread() && how == flushNothing || f.stale || f.failed || t.waits(f) {
		return false
	}
	buf := f.held
	if f.Gone == 0 {
		var ok bool
		if buf, ok = t.fetch(f, min(turnSize, max(limit-len(b.Events), pageSize))); !ok {
			return false
		}
	} else if buf == nil {
		f.pending = pending{}
		return true
	}
	start := f.Offset - int64(f.window())
	end := start + int64(len(buf))
	c, mark := t.codecOf(f)
	from := f.cursor
	from.Offset = min(max(from.Offset, int64(mark)), end)

	before := b.Count
	t.encoder.begin(f.Name, t.now)
	done, lines := t.encoder.encode(b, limit, c, buf[from.Offset-start:], from, how)
	t.count(f, done, lines, b.Count-before)
	if done != f.cursor {
		f.cursor, f.dirty = done, true
		buf = buf[f.Offset-int64(f.window())-start:]
		f.Sum = xxhash.Sum64(buf[:f.window()])
	}

	rest := buf[f.window():]
	f.seen, f.pending, f.held = end, pending{}, nil
	switch {
	case len(rest) == 0:
	case len(b.Events) >= limit && f.Gone == 0:
		f.seen = f.Offset
	case end >= f.Size || f.Gone != 0:
		if f.pending = t.describe(c, rest, end); f.pending.any() && len(rest) <= maxHeld {
			f.held = bytes.Clone(buf)
		}
	}
	return true
}

// fetch returns f's window, its unfinished event and about n bytes more, once
// it is sure that they are f's.
func (t *Tailer) fetch(f *file, n int) (buf []byte, ok bool) {
	if err := t.open(f); err != nil {
		t.setAside(f, err)
		return nil, false
	}
	start := f.Offset - int64(f.window())
	// Doubling keeps the cost of a long event linear.
	end := min(f.Size, f.seen+max(int64(n), f.seen-f.Offset))
	size := int(max(end, f.Offset) - start)
	t.buf = slices.Grow(t.buf[:0], size+headSize)[:size+headSize]
	buf, err := readAt(f.handle, t.buf[:size], start)
	if err != nil {
		t.setAside(f, err)
		return nil, false
	}
	// The head is read last, so that it also shows a truncation during the read.
	head, err := readAt(f.handle, t.buf[size:][:len(f.Head)], 0)
	if err != nil || len(buf) < size || xxhash.Sum64(buf[:f.window()]) != f.Sum || !bytes.Equal(head, f.Head) {
		t.setAside(f, err)
		return nil, false
	}
	return buf, true
}

// codecOf returns the codec for f, and the length of its byte-order mark.
func (t *Tailer) codecOf(f *file) (*codec, int) {
	actual, mark := t.charset.Guess(f.Head)
	c := t.codecs[actual.String()]
	if c == nil {
		c = newCodec(actual)
		t.codecs[actual.String()] = c
	}
	return c, mark
}

// describe says what the last bytes of a file of this size lack.
func (t *Tailer) describe(c *codec, rest []byte, size int64) pending {
	last := c.lastLine(rest)
	partial := rest[last+c.hole(rest[last:]):]
	p := pending{event: last > 0, partial: len(partial) >= len(c.lf)}
	if p.partial {
		text, _ := c.decode(partial, true)
		halfObject := t.cfg.JSON && bytes.HasPrefix(text, []byte("{")) && appendValue(nil, text)[0] == '"'
		p.torn = halfObject || size%pageSize == 0
	}
	return p
}

func (t *Tailer) count(f *file, done cursor, lines tally, events int) {
	t.counts.Lines += done.Line - f.Line
	t.counts.Bytes += done.Offset - f.Offset
	t.counts.Events += int64(events)
	t.counts.CutLines += lines.cut
	t.counts.SkippedLines += lines.skipped
	t.counts.InvalidLines += lines.invalid
	if lines.cut+lines.skipped > 0 {
		fate := "cut"
		if t.cfg.SkipLongLines {
			fate = "skipped"
		}
		t.warn(f.Name, diag.RecordTooLarge.Warnf("%s: lines over %d bytes are %s", f.Name, t.cfg.MaxLineBytes, fate).
			Fix("raise input.max-line-bytes to send them whole"))
	}
	if lines.invalid > 0 {
		t.warn(f.Name, diag.BadEncoding.Warnf("%s: bytes that are not valid %s are sent as U+FFFD", f.Name, t.cfg.Encoding).
			Fix("set input.encoding to the one that the file is written in"))
	}
}
