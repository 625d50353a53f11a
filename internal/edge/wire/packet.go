package wire

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// ErrTooLarge marks data that is, or inflates to, more than a limit.
var ErrTooLarge = errors.New("too large")

// Compression is how the payload of a classic packet is compressed.
type Compression string

// The compressions.
const (
	None    Compression = "none"
	Gzip    Compression = "gzip"
	Zlib    Compression = "zlib"
	Deflate Compression = "deflate" // raw, with no header
)

const plainText, aesGCM = "none", "aes_gcm"

type compressor interface {
	io.WriteCloser
	Reset(io.Writer)
}

// Packer puts events in the envelope of PACKET mode, for one goroutine.
type Packer struct {
	compression Compression
	key         *Key
	compressor  compressor
	buf         bytes.Buffer
}

// NewPacker returns a packer, which encrypts unless key is nil.
func NewPacker(compression Compression, key *Key) (p *Packer, err error) {
	p = &Packer{compression: compression, key: key}
	switch compression {
	case None:
	case Gzip:
		p.compressor = gzip.NewWriter(nil)
	case Zlib:
		p.compressor = zlib.NewWriter(nil)
	case Deflate:
		p.compressor, err = flate.NewWriter(nil, flate.DefaultCompression)
	default:
		err = unknownCompression(compression)
	}
	return p, err
}

func unknownCompression(c Compression) error {
	return fmt.Errorf("the compression %.40q is not none, gzip, zlib or deflate", c)
}

// Append appends the packet of one event to dst.
func (p *Packer) Append(dst, event []byte) []byte {
	if p.compressor != nil {
		p.buf.Reset()
		p.compressor.Reset(&p.buf)
		_, _ = p.compressor.Write(event) // a bytes.Buffer takes everything
		_ = p.compressor.Close()
		event = p.buf.Bytes()
	}
	var iv []byte
	if p.key != nil {
		iv = newNonce()
	}
	return p.envelop(dst, event, iv)
}

func (p *Packer) envelop(dst, payload, iv []byte) []byte {
	encryption, ivJSON := plainText, "null"
	if p.key != nil {
		payload = p.key.gcm.Seal(nil, iv, payload, nil)
		encryption, ivJSON = aesGCM, `"`+base64.StdEncoding.EncodeToString(iv)+`"`
	}
	dst = base64.StdEncoding.AppendEncode(append(dst, `{"version":1,"payload":"`...), payload)
	return fmt.Appendf(dst, `","compression":"%s","encryption":"%s","iv":%s}`, p.compression, encryption, ivJSON)
}

// Unpacker opens the envelopes of PACKET mode, for one goroutine.
type Unpacker struct {
	Key              *Key // may be nil
	RequireEncrypted bool
	Limit            int // of an inflated payload, in bytes

	gzip          gzip.Reader
	zlib, deflate io.Reader
}

type envelope struct {
	Version     json.Number `json:"version"`
	Payload     *string     `json:"payload"`
	Compression string      `json:"compression"`
	Encryption  string      `json:"encryption"`
	IV          string      `json:"iv"`
}

func parseEnvelope(packet []byte) (e envelope, err error) {
	dec := json.NewDecoder(bytes.NewReader(packet))
	dec.DisallowUnknownFields()
	if err := dec.Decode(&e); err != nil {
		return e, fmt.Errorf("not a packet: %.200s", err.Error())
	}
	if e.Payload == nil {
		return e, errors.New("the packet has no payload")
	}
	return e, nil
}

// IsPacket reports whether a payload is an envelope as agents write it.
func IsPacket(payload []byte) bool {
	if !bytes.HasPrefix(payload, []byte(`{"version":1,"payload":"`)) {
		return false
	}
	e, err := parseEnvelope(payload)
	return err == nil && e.Compression != ""
}

// Open returns the event in a packet. The reply to an error is [DecryptFailed] if it
// is an [ErrDecrypt], and otherwise [DecodeFailed].
func (u *Unpacker) Open(packet []byte) ([]byte, error) {
	e, err := parseEnvelope(packet)
	if err != nil {
		return nil, err
	}
	payload, err := decodeBase64(*e.Payload)
	if err != nil {
		return nil, fmt.Errorf("payload: %w", err)
	}
	if payload, err = u.decrypt(e, payload); err != nil {
		return nil, err
	}
	compression := Compression(nameOrNone(e.Compression))
	if compression != None {
		r, err := u.inflater(compression, bytes.NewReader(payload))
		if err == nil {
			payload, err = io.ReadAll(io.LimitReader(r, int64(u.Limit)+1))
		}
		if err != nil {
			return nil, fmt.Errorf("inflate the payload: %w", err)
		}
	}
	if len(payload) > u.Limit {
		return nil, fmt.Errorf("%w: the payload inflates to more than %d bytes", ErrTooLarge, u.Limit)
	}
	return payload, nil
}

func nameOrNone(name string) string {
	if name = strings.ToLower(strings.TrimSpace(name)); name != "" {
		return name
	}
	return plainText
}

func (u *Unpacker) decrypt(e envelope, payload []byte) ([]byte, error) {
	switch name := nameOrNone(e.Encryption); {
	case name == plainText && u.RequireEncrypted:
		return nil, fmt.Errorf("%w: the packet is not encrypted, and the source sets require_encryption", ErrDecrypt)
	case name == plainText:
		return payload, nil
	case name != aesGCM:
		return nil, fmt.Errorf("the encryption %.40q is not none or aes_gcm", name)
	}
	iv, err := decodeBase64(e.IV)
	if u.Key != nil && (err != nil || len(iv) == 0) {
		return nil, errors.New("the packet's iv is missing or not base64")
	}
	return u.Key.open(iv, payload, nil)
}

// inflater reuses its readers, which cost far more to make than a log line to inflate.
func (u *Unpacker) inflater(c Compression, from io.Reader) (r io.Reader, err error) {
	switch c {
	case Gzip:
		return &u.gzip, u.gzip.Reset(from)
	case Zlib:
		if reset, ok := u.zlib.(zlib.Resetter); ok {
			return u.zlib, reset.Reset(from, nil)
		}
		if r, err = zlib.NewReader(from); err == nil {
			u.zlib = r
		}
		return r, err
	case Deflate:
		if reset, ok := u.deflate.(flate.Resetter); ok {
			return u.deflate, reset.Reset(from, nil)
		}
		u.deflate = flate.NewReader(from)
		return u.deflate, nil
	default:
		return nil, unknownCompression(c)
	}
}
