// Package compress reads and writes gzip and zstd streams. A reader tells them
// by their first bytes, and refuses one that is cut short or expands too far.
package compress

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/culvert-sync/culvert/internal/diag"
)

// Codec is a way to compress a stream, as the option compress_codec spells it.
type Codec string

// The codecs.
const (
	None    Codec = "none"
	Gzip    Codec = "gzip"
	Zstd    Codec = "zstd"
	Deflate Codec = "deflate" // bare, as inside a zip archive; it is only written
)

// Limits of reading.
const (
	// DefaultRatio is how many times its packed size a stream may unpack to.
	DefaultRatio = 500
	// FreeBytes may be unpacked at any ratio.
	FreeBytes = 64 << 20
	// MaxWindow is the most memory that a zstd frame may ask for.
	MaxWindow = 128 << 20
)

// Ending returns what the codec adds to a file's name.
func (c Codec) Ending() string { return map[Codec]string{Gzip: ".gz", Zstd: ".zst"}[c] }

// CutEnding returns a file's name without the ending of a codec, and that codec:
// "a.csv.gz" gives "a.csv" and [Gzip].
func CutEnding(name string) (string, Codec) {
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		switch strings.ToLower(name[dot:]) {
		case ".gz", ".gzip":
			return name[:dot], Gzip
		case ".zst", ".zstd":
			return name[:dot], Zstd
		}
	}
	return name, None
}

// Detect returns the codec of a stream, given its first four bytes or more.
func Detect(head []byte) Codec {
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b\x08")):
		return Gzip
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")):
		return Zstd
	case len(head) >= 4 && head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18": // a skippable frame, as pzstd starts with
		return Zstd
	}
	return None
}

// Gauge holds a file to the limit on expansion.
type Gauge struct {
	Ratio  int64 // 0 means [DefaultRatio]
	Packed int64 // how much of the file has been read

	unpacked int64
}

// Add counts bytes that were unpacked, or that are about to be.
func (g *Gauge) Add(n uint64) error {
	const beyondAnyFile = 1 << 61
	g.unpacked = min(g.unpacked+int64(min(n, beyondAnyFile)), beyondAnyFile)
	if ratio := cmp.Or(g.Ratio, DefaultRatio); g.unpacked > FreeBytes && g.unpacked/ratio > g.Packed {
		return diag.ExpandsTooFar.Errorf("the file unpacks to more than %d times its size", ratio).
			Fix("if you trust it, raise max_expansion_ratio")
	}
	return nil
}

// Counting returns r, and adds what is read from it to g.Packed.
func (g *Gauge) Counting(r io.Reader) io.Reader {
	return readFunc(func(p []byte) (int, error) {
		n, err := r.Read(p)
		g.Packed += int64(n)
		return n, err
	})
}

type readFunc func(p []byte) (int, error)

func (f readFunc) Read(p []byte) (int, error) { return f(p) }

// Unpack returns the contents of a stream that may be compressed, and its codec.
func (g *Gauge) Unpack(r io.Reader) (io.ReadCloser, Codec, error) {
	u := &unpacker{gauge: g}
	packed := bufio.NewReader(readFunc(func(p []byte) (int, error) {
		n, err := r.Read(p)
		if err != nil && !errors.Is(err, io.EOF) {
			u.failure = err
		}
		return n, err
	}))
	head, _ := packed.Peek(4) // a failure is noted above, and a short stream is plain
	var err error
	switch u.codec = Detect(head); {
	case u.failure != nil:
		return nil, None, u.failure
	case u.codec == None:
		return io.NopCloser(packed), None, nil
	case u.codec == Gzip:
		u.ReadCloser, err = gzip.NewReader(packed)
	default:
		u.ReadCloser = NewZstdReader(packed)
	}
	if err != nil {
		return nil, u.codec, u.explain(err)
	}
	return u, u.codec, nil
}

// NewZstdReader returns a decoder that keeps to [MaxWindow] and starts no goroutine.
func NewZstdReader(r io.Reader) io.ReadCloser {
	d, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(MaxWindow))
	if err != nil {
		panic(err) // only an option can be wrong
	}
	return d.IOReadCloser()
}

type unpacker struct {
	io.ReadCloser
	gauge   *Gauge
	codec   Codec
	failure error // of the packed stream's own reader, which is no damage
}

func (u *unpacker) Read(p []byte) (int, error) {
	n, err := u.ReadCloser.Read(p)
	if over := u.gauge.Add(uint64(n)); over != nil {
		return 0, over
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = u.explain(err)
	}
	return n, err
}

func (u *unpacker) explain(err error) error {
	switch {
	case u.failure != nil:
		return u.failure
	case errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return diag.ExpandsTooFar.Errorf("the zstd data needs a window of more than %d MiB", MaxWindow>>20).Fix("compress it with --long=27 or less")
	}
	return Damaged(string(u.codec)+" data", err)
}

// Damaged reports that something packed, such as a "zip archive", cannot be read.
func Damaged(what string, err error) error {
	const fix = "fetch or make the file again, and let it be complete before the job starts"
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return diag.DamagedArchive.Errorf("the %s is cut short", what).Fix(fix)
	}
	return diag.DamagedArchive.Errorf("the %s is damaged: %w", what, err).Fix(fix)
}
