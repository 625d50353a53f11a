package client

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strconv"
)

// CopyLog writes a job's log so far to w. If tail is above 0, it writes only the
// lines that begin in the last tail bytes.
func (c *Client) CopyLog(ctx context.Context, w io.Writer, id ID, tail int64) error {
	return (&logCopy{client: c, w: w, id: id, tail: tail}).catchUp(ctx)
}

// FollowLog is [Client.CopyLog] that goes on until the job has ended. It outlasts a
// restart of the server, as [Client.Wait] does.
func (c *Client) FollowLog(ctx context.Context, w io.Writer, id ID, tail int64) error {
	log := &logCopy{client: c, w: w, id: id, tail: tail}
	return c.poll(ctx, func() (bool, error) {
		// The state comes first, so that the last lines are not missed.
		j, err := c.Job(ctx, id)
		if err != nil {
			return false, err
		}
		return j.State.Ended(), log.catchUp(ctx)
	})
}

// writeError is the failure of the caller's writer, and not of the server.
type writeError struct{ error }

func (e writeError) Unwrap() error { return e.error }

type logCopy struct {
	client  *Client
	w       io.Writer
	id      ID
	tail    int64 // 0 once the start is known
	offset  int64
	midLine bool // what comes before the next line is left out
}

// catchUp copies as far as the log now reaches, so it ends however fast the job writes.
func (l *logCopy) catchUp(ctx context.Context) error {
	_, end, err := l.read(ctx, -1)
	if err != nil {
		return err
	}
	if l.tail > 0 && l.tail < end {
		l.offset, l.midLine = end-l.tail-1, true
	}
	if l.tail = 0; end < l.offset { // the log has been begun anew
		l.offset = 0
	}
	for l.offset < end {
		text, next, err := l.read(ctx, l.offset)
		if err != nil || len(text) == 0 {
			return err
		}
		if l.offset = next; l.midLine {
			var whole bool
			_, text, whole = bytes.Cut(text, []byte("\n"))
			l.midLine = !whole
		}
		if _, err := l.w.Write(text); err != nil {
			return writeError{err}
		}
	}
	return nil
}

func (l *logCopy) read(ctx context.Context, from int64) (text []byte, next int64, err error) {
	text, header, err := l.client.send(ctx, http.MethodGet, routeOf(l.id)+"/log?from="+strconv.FormatInt(from, 10), nil)
	if err != nil {
		return nil, 0, err
	}
	if next, err = strconv.ParseInt(header.Get("Culvert-Log-Offset"), 10, 64); err != nil {
		return nil, 0, foreignAnswer(http.StatusOK)
	}
	return text, next, nil
}
