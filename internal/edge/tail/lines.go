package tail

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"github.com/culvert-sync/culvert/internal/charset"
)

// codec finds and decodes the lines of one encoding.
type codec struct {
	utf8    bool
	lf, cr  []byte // each as long as the encoding's code unit
	decoder transform.Transformer
	decoded []byte
}

func newCodec(c charset.Charset) *codec {
	// Every encoding has these two.
	lf, _ := c.Append(nil, []byte("\n"))
	cr, _ := c.Append(nil, []byte("\r"))
	return &codec{utf8: c.IsUTF8(), lf: lf, cr: cr, decoder: c.Lenient()}
}

// whole rounds a length down to whole code units.
func (c *codec) whole(n int) int { return n &^ (len(c.lf) - 1) }

// lineEnd returns the index of the first LF in raw, or -1.
func (c *codec) lineEnd(raw []byte) int {
	if len(c.lf) == 1 {
		return bytes.IndexByte(raw, c.lf[0])
	}
	for from := 0; ; {
		i := bytes.Index(raw[from:], c.lf)
		if i < 0 {
			return -1
		}
		if from += i; from == c.whole(from) {
			return from
		}
		from++
	}
}

// lastLine returns the index after the last LF in raw, or 0.
func (c *codec) lastLine(raw []byte) int {
	for at := 0; ; {
		i := c.lineEnd(raw[at:])
		if i < 0 {
			return at
		}
		at += i + len(c.lf)
	}
}

// hole returns the length of the zeros that raw starts with. A writer that does
// not append leaves them when its file is truncated, and so does a power cut.
func (c *codec) hole(raw []byte) int {
	n := 0
	for n < len(raw) && raw[n] == 0 {
		n++
	}
	return c.whole(n)
}

// decode returns raw as UTF-8, good until the next call. If raw was cut from a
// longer line, a last character that is not whole is left out.
func (c *codec) decode(raw []byte, cut bool) (text []byte, valid bool) {
	if c.utf8 && utf8.Valid(raw) {
		return raw, true
	}
	// No byte turns into more than U+FFFD's three.
	if need := 3*len(raw) + utf8.UTFMax; len(c.decoded) < need {
		c.decoded = make([]byte, need+need/4)
	}
	c.decoder.Reset()
	n, _, _ := c.decoder.Transform(c.decoded, raw, !cut)
	return c.decoded[:n], !bytes.ContainsRune(c.decoded[:n], utf8.RuneError)
}

// seam says how the line before a position ended.
type seam uint8

const (
	afterLine    seam = iota // with its terminator
	afterPartial             // it was sent without one, which may still come
	inLongLine               // it has not: the rest of it is dropped
)

// line is one line of raw bytes.
type line struct {
	raw  []byte // with no terminator
	size int    // bytes that it takes up in the file, or as far as the cut
	seam seam
}

// nextLine returns the line that raw starts with, if it is there. With last,
// no terminator is waited for.
func (c *codec) nextLine(raw []byte, limit int, last bool) (l line, ok bool) {
	limit = max(c.whole(limit), len(c.lf))
	end := c.lineEnd(raw[:min(len(raw), limit+len(c.cr)+len(c.lf))])
	if end >= 0 {
		l = line{raw[:end], end + len(c.lf), afterLine}
	} else {
		l = line{raw[:c.whole(len(raw))], c.whole(len(raw)), afterPartial}
	}
	if l.raw = bytes.TrimSuffix(l.raw, c.cr); len(l.raw) > limit {
		return line{raw[:limit], limit, inLongLine}, true
	}
	return l, end >= 0 || last && l.size > 0
}

// resume returns how many bytes at the start of raw belong to a line that was
// already sent, and the seam after them.
func (c *codec) resume(raw []byte, s seam) (int, seam) {
	switch s {
	case inLongLine:
		if end := c.lineEnd(raw); end >= 0 {
			return end + len(c.lf), afterLine
		}
		return c.whole(len(raw)), inLongLine
	case afterPartial:
		rest := bytes.TrimPrefix(raw, c.cr)
		if bytes.HasPrefix(rest, c.lf) {
			return len(raw) - len(rest) + len(c.lf), afterLine
		}
		if len(rest) < len(c.lf) {
			return len(raw) - len(rest), afterPartial
		}
	}
	return 0, afterLine
}
