package socket

import (
	"bytes"
	"context"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/scalar"
)

// reader syncs what it receives to the inbox before the lane sees it, since the server will
// not send it again. A retry or a restore then loses only what was still on its way.
type reader struct {
	*source
	env  connector.ReaderEnv
	send connector.Send
	at   position

	parcel []byte // the next one
	batch  *connector.Batcher
	mended bool
}

func (r *reader) Read(ctx context.Context, split connector.Split, send connector.Send) (err error) {
	r.send = send
	if r.at, err = storedPosition.Decode(split.Position); err != nil {
		return err
	}
	if err := r.replay(ctx); err != nil || r.at.Ended {
		return err
	}
	if r.at.Parcel > 0 {
		diag.Log(r.env.Log, codeLinesLost.Warnf("the job connects to %s again, and lacks any lines that were on their way when it stopped", r.address()))
	}
	return r.follow(ctx)
}

// replay passes on what an earlier attempt left in the inbox.
func (r *reader) replay(ctx context.Context) error {
	if r.env.Inbox == nil {
		return nil
	}
	if err := r.env.Inbox.Forget(ctx, r.at.Parcel); err != nil {
		return err
	}
	for {
		number, parcel, err := r.env.Inbox.Next(ctx, r.at.Parcel)
		if err != nil || number == 0 {
			return err
		}
		if err := r.deliver(number, parcel); err != nil {
			return err
		}
	}
}

// store makes the gathered lines durable, and passes them on.
func (r *reader) store(ctx context.Context) error {
	if len(r.parcel) == headerSize && r.parcel[1] != lastParcel {
		return nil
	}
	parcel, number := r.parcel, r.at.Parcel+1
	r.parcel = parcel[:headerSize]
	if r.env.Inbox != nil {
		if err := r.env.Inbox.Append(ctx, number, parcel); err != nil {
			return err
		}
	}
	return r.deliver(number, parcel)
}

func (r *reader) deliver(number int64, parcel []byte) error {
	lines, last, err := parseParcel(parcel)
	if err != nil {
		return err
	}
	for r.at.Offset < len(lines) {
		line, _, _ := bytes.Cut(lines[r.at.Offset:], []byte{'\n'})
		r.add(bytes.TrimSuffix(line, []byte{'\r'}))
		if r.at.Offset += len(line) + 1; r.batch.Full() && r.at.Offset < len(lines) {
			if err := r.flush(); err != nil {
				return err
			}
		}
	}
	r.at.Parcel, r.at.Offset, r.at.Ended = number, 0, last
	return r.flush()
}

// add makes a row of a line. One that is not UTF-8 is mended unless it can be set aside,
// because it is in the inbox by now, and would stop the job for good.
func (r *reader) add(line []byte) {
	if !utf8.Valid(line) {
		problem := scalar.EncodingError(line).Fix("have the server send UTF-8")
		if r.env.Downstream.SetsAside {
			r.batch.Reject(line, r.address(), problem)
			return
		}
		if !r.mended {
			r.mended = true
			diag.Log(r.env.Log, diag.BadEncoding.Warnf("bytes from %s that are not UTF-8 become U+FFFD, as in %s", r.address(), scalar.Quote(line)).
				Fix("have the server send UTF-8, or give the job a dead-letter sink"))
		}
		line = bytes.ToValidUTF8(line, []byte(string(utf8.RuneError)))
	}
	r.batch.Rows.Columns[0].AppendBytes(line)
	r.batch.Rows.EndRow()
	r.batch.Weigh(len(line))
}

func (r *reader) flush() error { return r.send(r.batch.Chunk(storedPosition.Encode(r.at))) }

// Acknowledge implements [connector.Acknowledger].
func (r *reader) Acknowledge(ctx context.Context, split connector.Split) error {
	settled, err := storedPosition.Decode(split.Position)
	if err != nil || r.env.Inbox == nil {
		return err
	}
	return r.env.Inbox.Forget(ctx, settled.Parcel)
}

func (*reader) Close() error { return nil }
