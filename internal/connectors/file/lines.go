package file

import (
	"bytes"
	"math"
)

// lineMark is how far the lines of a file have been counted.
type lineMark struct {
	path string
	stamp
	offset  int64
	breaks  int
	afterCR bool
}

// lineCounter finds the physical lines of offsets in one file. Lines matter only
// for errors, so it reads the file again, but goes on from the lane's last mark:
// a lane meets the parts of a file in order, and so counts each line once.
type lineCounter struct {
	file   *openFile
	text   *textOptions
	mark   *lineMark
	window *window
	buffer []byte
}

// at returns the line at an offset, or 0 if the file cannot be read up to there.
func (c *lineCounter) at(offset int64) int {
	m := c.mark
	if m.path != c.file.path || m.stamp != c.file.stamp || m.offset > offset {
		*m, c.window = lineMark{path: c.file.path, stamp: c.file.stamp}, nil
	}
	if c.window == nil {
		w, err := newWindow(c.file, c.text.encoding, &c.buffer)
		if err != nil || w.seek(m.offset, math.MaxInt64) != nil {
			return 0
		}
		c.window = w
	}
	for w := c.window; w.offset < offset; m.offset = w.offset {
		data, _, _ := w.peek(int(min(blockSize, offset-w.offset)))
		if len(data) == 0 {
			return 0
		}
		m.breaks += bytes.Count(data, []byte("\n")) + bytes.Count(data, []byte("\r")) - bytes.Count(data, []byte("\r\n"))
		if m.afterCR && data[0] == '\n' {
			m.breaks--
		}
		m.afterCR = data[len(data)-1] == '\r'
		w.consume(len(data))
	}
	return m.breaks + 1
}
