package delimited

import (
	"bytes"

	"github.com/culvert-sync/culvert/internal/format"
)

// Scanner finds places at which a file can be cut between records, exactly as a
// [Decoder] that read it from the start would find them. It converts nothing, and
// leaves malformed records for the decoder to report.
type Scanner struct {
	split   splitter
	jumps   bool // the dialect is simple enough to go from quote to quote
	spacing int64
	offset  int64 // of the next byte to look at, or of pending
	wanted  int64 // the least offset of the next cut
	ended   bool  // a record ends at offset

	// When jumping:
	quoted   bool
	closedAt int64 // the offset after the last closing quote
	last     byte  // the byte before offset

	pending []byte // when not: the start of a record
}

// scannedFields is how many fields of a record take the splitter's quick path.
const scannedFields = 512

// NewScanner returns a scanner whose cuts are at least spacing bytes apart. The
// first byte that it is fed, at offset 0, must start a record.
func NewScanner(d *Dialect, spacing int64) *Scanner {
	spacing = max(spacing, 1)
	return &Scanner{
		split:   newSplitter(d, scannedFields),
		jumps:   d.anyLine && (d.quote == none || len(d.field) == 1 && d.escape == none),
		spacing: spacing, wanted: spacing, closedAt: -1, last: '\n',
	}
}

// Scan takes the next bytes, and appends the cuts found to cuts. Each is the
// offset of the first record that starts at least spacing bytes after the cut
// before, so none is 0 or the end of the input.
func (s *Scanner) Scan(cuts []int64, block []byte) []int64 {
	if s.jumps {
		return s.jump(cuts, block)
	}
	return s.walk(cuts, block)
}

func (s *Scanner) cut(cuts []int64, at int64) []int64 {
	if s.ended = false; at < s.wanted {
		return cuts
	}
	s.wanted = at + s.spacing
	return append(cuts, at)
}

// jump looks only at quotes, and at line breaks where a cut is due.
func (s *Scanner) jump(cuts []int64, block []byte) []int64 {
	before := func(pos int) byte {
		if pos == 0 {
			return s.last
		}
		return block[pos-1]
	}
	quote := -1
	for pos := 0; pos < len(block); {
		if s.ended {
			if block[pos] == '\n' && before(pos) == '\r' {
				pos++
				continue
			}
			cuts = s.cut(cuts, s.offset+int64(pos))
		}
		if quote < pos {
			quote = s.nextQuote(block, pos)
		}
		if from := max(int64(pos), s.wanted-1-s.offset); !s.quoted && from < int64(quote) {
			if ahead := bytes.IndexAny(block[from:quote], "\r\n"); ahead >= 0 {
				pos, s.ended = int(from)+ahead+1, true
				continue
			}
		}
		if quote == len(block) {
			break
		}
		at := s.offset + int64(quote)
		if pos = quote + 1; s.quoted {
			s.quoted, s.closedAt = false, at+1
		} else {
			// A doubled quote closes and opens again.
			c := before(quote)
			s.quoted = c == s.split.field[0] || c == '\n' || c == '\r' || at == s.closedAt
		}
	}
	s.last = before(len(block))
	s.offset += int64(len(block))
	return cuts
}

func (s *Scanner) nextQuote(block []byte, pos int) int {
	if s.split.quote != none {
		if ahead := bytes.IndexByte(block[pos:], byte(s.split.quote)); ahead >= 0 {
			return pos + ahead
		}
	}
	return len(block)
}

// walk splits every record. A longer delimiter, or an escape, can only be told
// from what looks like one by reading from the start of the record.
func (s *Scanner) walk(cuts []int64, block []byte) []int64 {
	if len(s.pending) > format.MaxRecord {
		return cuts // no decoder gets past this record
	}
	s.pending = append(s.pending, block...)
	data := s.pending
	s.split.reset(data, false)
	used := 0
	for used < len(data) {
		if s.ended {
			cuts = s.cut(cuts, s.offset+int64(used))
		}
		next, result := s.split.split(used)
		if result == needsMore {
			break
		}
		used, s.ended = next, true
	}
	s.offset += int64(used)
	s.pending = data[:copy(data, data[used:])]
	return cuts
}
