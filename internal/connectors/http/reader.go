package http

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"mime"
	"strconv"
	"time"

	"github.com/culvert-sync/culvert/internal/charset"
	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connector/stored"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/message"
	"github.com/culvert-sync/culvert/internal/httpclient"
	"github.com/culvert-sync/culvert/internal/retry"
)

// position is the page to ask for next. There is none inside a page, since the same
// request need not give the same answer twice.
type position struct {
	By   pageType `json:"by,omitempty"`
	Page int64    `json:"page"` // under a cursor it only counts
	// Cursor is as the answer spelt it, which need not be strict JSON.
	Cursor []byte `json:"cursor,omitempty"`
	// Before is the mark of the page before, by which a repeat of it is known.
	Before uint64 `json:"before,omitempty"`
}

var storedPosition = stored.Format[position]{Name: "position", Version: 1}

func (s *source) start() position {
	switch {
	case s.paging == nil:
		return position{Page: 1}
	case s.paging.by == byCursor:
		return position{By: byCursor, Page: 1}
	}
	return position{By: byNumber, Page: s.paging.first}
}

// sent returns what the request carries, as JSON.
func (p position) sent() string {
	if p.By == byNumber {
		return strconv.FormatInt(p.Page, 10)
	}
	return string(p.Cursor)
}

type caller func(context.Context, httpclient.Request) (httpclient.Response, error)

func (s *source) fetch(ctx context.Context, call caller, at position) (*page, error) {
	request, err := s.request(at.sent())
	if err != nil {
		return nil, err
	}
	p := &page{layout: &s.layout, name: httpclient.Show(request.URL)}
	response, err := call(ctx, request)
	if err == nil {
		if p.body, err = inUTF8(response); err == nil {
			err = p.survey(s.client.Excerpt)
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", request, err)
		}
	}
	if s.paging != nil {
		if p.name += fmt.Sprint(", page ", at.Page); err != nil {
			err = fmt.Errorf("page %d: %w", at.Page, err)
		}
	}
	return p, err
}

// inUTF8 decodes an answer by its byte-order mark, or else by the charset that it names.
func inUTF8(r httpclient.Response) ([]byte, error) {
	_, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	named, _ := charset.Lookup(parameters["charset"]) // UTF-8 if unknown, which is checked later
	actual, mark := named.Guess(r.Body)
	if actual.IsUTF8() {
		return r.Body[mark:], nil
	}
	text, err := io.ReadAll(actual.NewReader(bytes.NewReader(r.Body[mark:])))
	if err != nil {
		return nil, diag.BadResponse.Errorf("the answer is not text in %s: %w", actual, err)
	}
	return text, nil
}

type reader struct {
	*source
	env    connector.ReaderEnv
	batch  *connector.Batcher
	send   connector.Send
	seen   map[uint64]bool // under a cursor, the marks of this poll's pages
	warned map[*diag.Code]bool
}

// idlePause is the least wait after a poll without rows.
const idlePause = 100 * time.Millisecond

func (r *reader) Read(ctx context.Context, split connector.Split, send connector.Send) error {
	at, err := storedPosition.DecodeOr(split.Position, r.start())
	if err != nil {
		return err
	}
	if at.By != r.start().By {
		return diag.JobChanged.Errorf("the job stopped with page_type %q, and now has %q", at.By, r.start().By).
			Fix("restore the paging options, or run it as a new job")
	}
	decoder := message.NewContentDecoder()
	if r.schema != nil {
		decoder = message.NewJSONDecoder(r.table)
	}
	r.batch, r.send = connector.NewBatcher(r.env, r.table, decoder), send
	r.warned = map[*diag.Code]bool{}
	for ; ; at = r.start() {
		items, err := r.poll(ctx, at)
		if err != nil {
			return err
		} else if !r.polls {
			return send(r.batch.Chunk(nil))
		}
		if err := r.send(r.batch.Chunk(storedPosition.Encode(r.start()))); err != nil {
			return err
		}
		pause := r.pollInterval
		if items == 0 {
			pause = max(pause, idlePause)
		}
		if err := retry.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// poll reads from a page to the last, whose rows it leaves in the batch.
func (r *reader) poll(ctx context.Context, at position) (items int, _ error) {
	r.seen = map[uint64]bool{at.Before: true}
	for {
		if r.paging != nil {
			r.env.Report(connector.Report{Phase: "paging", Position: fmt.Sprint("page ", at.Page)})
		}
		p, err := r.fetch(ctx, r.client.Do, at)
		if err != nil {
			return 0, err
		}
		if p.doubt != nil {
			r.warn(p.doubt)
		}
		if stuck, err := r.stuck(ctx, at, p); err != nil {
			return 0, err
		} else if stuck {
			return items, r.giveUp(at, p)
		}
		if err := r.emit(p); err != nil {
			return 0, err
		}
		if items += p.count; !r.continues(at, p) {
			return items, nil
		}
		at = position{By: at.By, Page: at.Page + 1, Cursor: bytes.Clone(p.cursor), Before: p.mark()}
		if err := r.send(r.batch.Chunk(storedPosition.Encode(at))); err != nil {
			return 0, err
		}
	}
}

func (r *reader) emit(p *page) error {
	n := 0
	where := func() string { return fmt.Sprintf("%s, row %d", p.name, n) }
	return p.walk(func(row []byte, fault error) error {
		if n++; r.batch.Full() {
			if err := r.send(r.batch.Chunk(nil)); err != nil {
				return err
			}
		}
		switch {
		case fault != nil:
			r.batch.Reject(row, where(), fault)
		case row != nil:
			r.batch.Add(row, where)
		}
		return nil
	})
}

// warn logs the first problem of each kind, so that polling does not fill the log.
func (r *reader) warn(problem *diag.Error) {
	if !r.warned[problem.Code] {
		r.warned[problem.Code] = true
		diag.Log(r.env.Log, problem)
	}
}

func (r *reader) Close() error {
	r.client.Rest()
	return nil
}
