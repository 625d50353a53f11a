package tail

import (
	"slices"
	"strconv"
	"time"

	"github.com/culvert-sync/culvert/internal/javaregex"
	"github.com/culvert-sync/culvert/internal/jsonquote"
)

// flush says what is sent although more of it might still be written.
type flush uint8

const (
	flushNothing flush = iota
	flushEvent         // the whole lines of a multiline event
	flushAll           // those, and a line with no terminator
)

// cursor is a place between two events of a file.
type cursor struct {
	Offset int64 `json:"offset"`
	Line   int64 `json:"line"`
	Seam   seam  `json:"seam,omitempty"`
}

// tally counts lines by what befell them.
type tally struct{ cut, skipped, invalid int64 }

// encoder turns a file's bytes into events. It keeps nothing of a file between
// calls: the bytes of an unfinished event are simply given to it again.
type encoder struct {
	cfg     *Config
	pattern *javaregex.Regexp // nil without multiline
	file    []byte            // the JSON from after _index up to _line's value
	stamp   []byte            // the JSON from after _offset up to payload's value
}

// begin sets the file and the time of the next events.
func (e *encoder) begin(name string, now time.Time) {
	e.file = append(e.file[:0], `,"_file":`...)
	e.file = append(jsonquote.Append(e.file, []byte(string([]rune(name)))), `,"_line":`...)
	e.stamp = append(e.stamp[:0], `,"_ts":`...)
	e.stamp = append(strconv.AppendInt(e.stamp, now.UnixMilli(), 10), `,"payload":`...)
}

// draft is the event being written at the end of a batch.
type draft struct {
	start int // in the batch
	lines int
	bytes int // of the file
	tally tally
}

// encode appends the events in raw, which starts at from, until b holds limit
// bytes. It returns the place after the last of them.
func (e *encoder) encode(b *Batch, limit int, c *codec, raw []byte, from cursor, how flush) (done cursor, total tally) {
	at, d := from, draft{start: len(b.Events)}
	finish := func() {
		if d.lines > 1 {
			b.Events = append(b.Events, ']')
		}
		if d.lines > 0 {
			b.Events = append(b.Events, '\n')
			b.Count++
		}
		total = tally{total.cut + d.tally.cut, total.skipped + d.tally.skipped, total.invalid + d.tally.invalid}
		done, d = at, draft{start: len(b.Events)}
	}
	advance := func(n int) {
		raw = raw[n:]
		at.Offset += int64(n)
		d.bytes += n
	}
	multi := &e.cfg.Multiline
	for done = from; d.start < limit; {
		if at.Seam != afterLine {
			n, seam := c.resume(raw, at.Seam)
			advance(n)
			at.Seam = seam
			if finish(); seam != afterLine {
				break
			}
		}
		if n := c.hole(raw); n > 0 {
			if n == c.whole(len(raw)) && at.Line > 0 && n <= e.cfg.MaxLineBytes {
				break // perhaps room that the writer has set aside, and will fill
			}
			if advance(n); d.lines == 0 || d.bytes > e.cfg.MaxLineBytes {
				finish()
			}
		}
		l, ok := c.nextLine(raw, e.cfg.MaxLineBytes, how == flushAll)
		if !ok {
			break
		}
		long := l.seam == inLongLine
		text, valid := c.decode(l.raw, long)
		matches := e.matches(text)
		ends := e.pattern == nil || matches && multi.Before
		if d.lines > 0 && (!ends && (matches || d.lines >= multi.MaxLines) || d.bytes+len(l.raw) > e.cfg.MaxLineBytes) {
			if finish(); d.start >= limit {
				break
			}
		}
		advance(l.size)
		at.Line++
		at.Seam = l.seam
		if long && e.cfg.SkipLongLines {
			d.tally.skipped++
		} else {
			b.Events = e.appendLine(b.Events, &d, at, text, long)
			if !valid {
				d.tally.invalid++
			}
		}
		if ends || l.seam != afterLine {
			finish()
		}
	}
	if how != flushNothing {
		finish()
	}
	b.Events = b.Events[:d.start]
	return done, total
}

// matches reports whether a line is the border of a multiline event. One that
// the pattern gives up on does not match, which only changes how it is grouped.
func (e *encoder) matches(text []byte) bool {
	if e.pattern == nil {
		return false
	}
	found, err := e.pattern.FindBytes(text)
	return (found && err == nil) != e.cfg.Multiline.Negate
}

func (e *encoder) appendLine(dst []byte, d *draft, after cursor, text []byte, cut bool) []byte {
	if d.lines == 1 {
		dst = slices.Insert(dst, d.start, '[')
	}
	if d.lines > 0 {
		dst = append(dst, ',')
	}
	dst = strconv.AppendInt(append(dst, `{"_index":`...), int64(d.lines), 10)
	dst = strconv.AppendInt(append(dst, e.file...), after.Line, 10)
	dst = strconv.AppendInt(append(dst, `,"_offset":`...), after.Offset, 10)
	dst = append(dst, e.stamp...)
	d.lines++
	if cut {
		d.tally.cut++
	}
	if e.cfg.JSON && !cut {
		return append(appendValue(dst, text), '}')
	}
	return append(jsonquote.Append(dst, text), '}')
}
