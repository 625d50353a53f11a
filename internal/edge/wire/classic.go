package wire

import (
	"bytes"
	"strconv"
	"strings"
	"time"
)

// The beginnings of request lines.
const (
	AuthPrefix   = "__AUTH__:"
	BatchPrefix  = "__BATCH__:"
	CommitPrefix = "__COMMIT__:"
	OfferPrefix  = "__CULVERT__:"
)

// Reply is a line that the source sends.
type Reply string

// The replies that carry no number.
const (
	Ack           Reply = "ACK"
	AuthFailed    Reply = "AUTH_FAILED"
	Rejected      Reply = "REJECTED"
	Received      Reply = "RECEIVED"
	Retry         Reply = "RETRY"
	Pending       Reply = "PENDING"
	Resend        Reply = "RESEND"
	BadRequest    Reply = "BAD_REQUEST"
	InvalidParam  Reply = "INVALID_PARAM"
	DecodeFailed  Reply = "DECODE_FAILED"
	DecryptFailed Reply = "DECRYPT_FAILED"
)

const (
	queueFullPrefix = "QUEUE_FULL:"
	extendedPrefix  = "CULVERT:"
	maxReplyBytes   = 1 << 10
	defaultPause    = 500 * time.Millisecond
)

// QueueFull asks for a batch to be sent again after a pause.
func QueueFull(pause time.Duration) Reply {
	return Reply(queueFullPrefix + strconv.FormatInt(pause.Milliseconds(), 10))
}

// Pause reports whether r is a [QueueFull], and how long it asks to wait.
func (r Reply) Pause() (time.Duration, bool) {
	text, ok := strings.CutPrefix(string(r), queueFullPrefix)
	if !ok {
		return 0, false
	}
	if ms, err := strconv.ParseInt(text, 10, 32); err == nil && ms > 0 {
		return time.Duration(ms) * time.Millisecond, true
	}
	return defaultPause, true
}

// Committed says that the batches up to an id have settled.
func Committed(id int64) Reply { return Ack + ":" + Reply(strconv.FormatInt(id, 10)) }

// Extended takes up the extension, in the highest version that both sides know.
func Extended(offered int64) Reply {
	return Reply(extendedPrefix + strconv.FormatInt(min(offered, Version), 10))
}

// ReadReply reads one reply line.
func (c *Conn) ReadReply() (Reply, error) {
	line, err := c.ReadLine(nil, maxReplyBytes)
	return Reply(bytes.TrimSpace(line)), err
}

// Login sends the token, and returns the reply: [Ack] if it is good.
func (c *Conn) Login(token string) (Reply, error) {
	if err := c.WriteLine(AuthPrefix + token); err != nil {
		return "", err
	}
	return c.ReadReply()
}

// Offer proposes the extension, and reports whether frames follow instead of lines.
func (c *Conn) Offer() (extended bool, err error) {
	if err := c.WriteLine(OfferPrefix + strconv.Itoa(Version)); err != nil {
		return false, err
	}
	reply, err := c.ReadReply()
	return err == nil && reply == Extended(Version), err
}

// AppendBatchLine appends a request with its LF. The payload, an event or a packet,
// must hold no CR or LF.
func AppendBatchLine(dst []byte, id int64, payload []byte) []byte {
	dst = strconv.AppendInt(append(dst, BatchPrefix...), id, 10)
	return append(append(append(dst, ':'), payload...), '\n')
}

// Verb is the kind of a request.
type Verb uint8

// The requests that may follow a login.
const (
	VerbBatch Verb = iota + 1
	VerbCommit
	VerbOffer
)

// Request is a line that a client sends after its login.
type Request struct {
	Verb    Verb
	ID      int64  // of the batch; for an offer, the version
	Payload []byte // part of the line
}

// ParseRequest reads a line. If it is no request, refusal is the reply to it.
func ParseRequest(line []byte) (r Request, refusal Reply) {
	var id []byte
	if rest, ok := bytes.CutPrefix(line, []byte(BatchPrefix)); ok {
		if id, r.Payload, ok = bytes.Cut(rest, []byte(":")); !ok {
			return Request{}, BadRequest
		}
		r.Verb = VerbBatch
	} else if id, ok = bytes.CutPrefix(line, []byte(CommitPrefix)); ok {
		r.Verb = VerbCommit
	} else if id, ok = bytes.CutPrefix(line, []byte(OfferPrefix)); ok {
		r.Verb = VerbOffer
	} else {
		return Request{}, BadRequest
	}
	var err error
	if r.ID, err = strconv.ParseInt(string(id), 10, 64); err != nil || r.ID < 1 {
		return Request{}, InvalidParam
	}
	return r, ""
}
