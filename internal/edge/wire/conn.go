package wire

import (
	"bufio"
	"bytes"
	"errors"
	"net"
	"time"
)

// ErrLineTooLong is what [Conn.ReadLine] returns for a line past its limit.
var ErrLineTooLong = errors.New("the line is too long")

// bufferBytes is small, since a source has a Conn for each agent. Large frames bypass it.
const bufferBytes = 16 << 10

// Conn is one side of a connection. One goroutine may read while another writes.
type Conn struct {
	net.Conn
	in      *bufio.Reader
	idle    time.Duration
	afterCR bool // the last line ended in CR, which an LF may follow
}

// NewConn wraps a TCP or TLS connection.
func NewConn(conn net.Conn) *Conn {
	c := &Conn{Conn: conn}
	c.in = bufio.NewReaderSize(idleReader{c}, bufferBytes)
	return c
}

// SetIdleTimeout makes a read fail once it has waited d for a byte, however slowly
// a large message arrives. Zero turns that off. It belongs to the reading goroutine.
func (c *Conn) SetIdleTimeout(d time.Duration) {
	c.idle = d
	_ = c.SetReadDeadline(time.Time{}) // fails only if closed, which the next read reports
}

type idleReader struct{ c *Conn }

func (r idleReader) Read(p []byte) (int, error) {
	if r.c.idle > 0 {
		if err := r.c.SetReadDeadline(time.Now().Add(r.c.idle)); err != nil {
			return 0, err
		}
	}
	return r.c.Read(p)
}

// ReadLine appends the next line to dst, without its LF, CRLF or CR. Text that the
// stream ends in the middle of is no line. Once the line passes limit bytes, it
// returns what it has with [ErrLineTooLong], and the next call goes on from there.
func (c *Conn) ReadLine(dst []byte, limit int) ([]byte, error) {
	for {
		if _, err := c.in.Peek(1); err != nil {
			return dst, err
		}
		buf, _ := c.in.Peek(c.in.Buffered())
		if c.afterCR {
			if c.afterCR = false; buf[0] == '\n' {
				_, _ = c.in.Discard(1)
				continue
			}
		}
		end := bytes.IndexByte(buf, '\n')
		if end < 0 {
			end = len(buf)
		}
		if cr := bytes.IndexByte(buf[:end], '\r'); cr >= 0 {
			end = cr
		}
		if end > limit {
			dst = append(dst, buf[:limit]...)
			_, _ = c.in.Discard(limit)
			return dst, ErrLineTooLong
		}
		dst, limit = append(dst, buf[:end]...), limit-end
		if end < len(buf) {
			c.afterCR = buf[end] == '\r'
			_, _ = c.in.Discard(end + 1)
			return dst, nil
		}
		_, _ = c.in.Discard(end)
	}
}

// HasLine reports whether ReadLine would return without waiting.
func (c *Conn) HasLine() bool {
	buf, _ := c.in.Peek(c.in.Buffered())
	if c.afterCR {
		buf = bytes.TrimPrefix(buf, []byte{'\n'})
	}
	return bytes.ContainsAny(buf, "\r\n")
}

// WriteLine sends a line and an LF.
func (c *Conn) WriteLine(line string) error {
	_, err := c.Write([]byte(line + "\n"))
	return err
}
