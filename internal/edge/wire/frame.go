package wire

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
)

// ErrProtocol marks a frame that breaks the rules. The connection is of no more use.
var ErrProtocol = errors.New("protocol error")

// MaxRefusedEvents is the most that [Refused.Events] may list.
const MaxRefusedEvents = 8 << 10

const (
	frameHeaderBytes = 5 // the type, and the length of the body
	numberBytes      = 8
	maxControlBytes  = 128 << 10
)

// Send writes one frame.
func (c *Conn) Send(m Message) (err error) {
	head := make([]byte, frameHeaderBytes, frameHeaderBytes+numberBytes)
	var body []byte
	if b, ok := m.(Batch); ok {
		head, body = binary.BigEndian.AppendUint64(head, uint64(b.Number)), b.Data
	} else if body, err = json.Marshal(m); err != nil {
		return err
	}
	head[0] = m.frameType()
	binary.BigEndian.PutUint32(head[1:], uint32(len(head)-frameHeaderBytes+len(body)))
	_, err = (&net.Buffers{head, body}).WriteTo(c.Conn)
	return err
}

// Receive reads the next frame other than a batch, which is all that an agent gets.
// Messages come by value: Welcome, not *Welcome.
func (c *Conn) Receive() (Message, error) { return c.ReceiveBatches(nil) }

// ReceiveBatches is Receive for a source. When a batch begins, room is told its number
// and size, and returns a buffer of that size; it may block. If it returns nil, the
// batch is read past and comes without Data.
func (c *Conn) ReceiveBatches(room func(number int64, size int64) []byte) (Message, error) {
	for {
		var head [frameHeaderBytes]byte
		if _, err := io.ReadFull(c.in, head[:]); err != nil {
			return nil, err
		}
		kind, size := head[0], int64(binary.BigEndian.Uint32(head[1:]))
		if kind == typeBatch || kind == typeEncrypted {
			if room == nil || size < numberBytes {
				return nil, fmt.Errorf("%w: an unexpected or empty batch", ErrProtocol)
			}
			return c.readBatch(kind == typeEncrypted, size-numberBytes, room)
		}
		if size > maxControlBytes {
			return nil, fmt.Errorf("%w: a frame of type %q and %d bytes", ErrProtocol, kind, size)
		}
		body := make([]byte, size)
		if _, err := io.ReadFull(c.in, body); err != nil {
			return nil, err
		}
		if decode := decoders[kind]; decode != nil {
			return decode(body)
		}
	}
}

func (c *Conn) readBatch(encrypted bool, size int64, room func(number, size int64) []byte) (Message, error) {
	var number [numberBytes]byte
	_, err := io.ReadFull(c.in, number[:])
	if err != nil {
		return nil, err
	}
	b := Batch{Number: int64(binary.BigEndian.Uint64(number[:])), Encrypted: encrypted}
	if b.Number < 1 {
		return nil, fmt.Errorf("%w: the batch number %d", ErrProtocol, b.Number)
	}
	if b.Data = room(b.Number, size); b.Data == nil {
		_, err = io.CopyN(io.Discard, c.in, size)
	} else {
		_, err = io.ReadFull(c.in, b.Data)
	}
	if err != nil {
		return nil, err
	}
	return b, nil
}

var decoders = map[byte]func([]byte) (Message, error){
	typeHello:     decode[Hello],
	typeHeartbeat: decode[Heartbeat],
	typeHurry:     decode[Hurry],
	typeWelcome:   decode[Welcome],
	typeProgress:  decode[Progress],
	typeRefused:   decode[Refused],
	typeFailed:    decode[Failed],
}

func decode[M Message](body []byte) (Message, error) {
	var m M
	if err := json.Unmarshal(body, &m); err != nil {
		return nil, fmt.Errorf("%w: a frame of type %q: %w", ErrProtocol, m.frameType(), err)
	}
	return m, nil
}
