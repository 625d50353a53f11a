package parquet

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

// Codec is the compression of pages.
type Codec string

// The codecs that can be written.
const (
	None   Codec = "none"
	Snappy Codec = "snappy"
	Gzip   Codec = "gzip"
	Zstd   Codec = "zstd"
	LZ4    Codec = "lz4" // stored as LZ4_RAW
	Brotli Codec = "brotli"
)

var codecs = map[Codec]compress.Compression{
	"":     compress.Codecs.Uncompressed,
	None:   compress.Codecs.Uncompressed,
	Snappy: compress.Codecs.Snappy,
	Gzip:   compress.Codecs.Gzip,
	Zstd:   compress.Codecs.Zstd,
	LZ4:    compress.Codecs.Lz4Raw,
	Brotli: compress.Codecs.Brotli,
}

// compressor compresses one page after another.
type compressor struct {
	out, integers []byte
	zstd          *zstd.Encoder
}

// compress returns bytes that are valid until the next call.
func (c *compressor) compress(codec compress.Compression, page []byte) (_ []byte, err error) {
	switch codec {
	case compress.Codecs.Uncompressed:
		return page, nil
	case compress.Codecs.Snappy:
		// The library picks a slower variant, for slightly smaller pages.
		c.out = slices.Grow(c.out[:0], s2.MaxEncodedLen(len(page)))
		return s2.EncodeSnappy(c.out, page), nil
	case compress.Codecs.Zstd:
		// The library's encoders each keep a window many times the size of a page.
		if c.zstd == nil {
			if c.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(2*largestPage),
				zstd.WithAllLitEntropyCompression(true)); err != nil {
				return nil, err
			}
		}
		c.out = c.zstd.EncodeAll(page, c.out[:0])
		return c.out, nil
	}
	library, err := compress.GetCodec(codec)
	if err != nil {
		return nil, err
	}
	c.out = library.Encode(c.out, page)
	return c.out, nil
}

var (
	errPageSize = errors.New("it does not have the size that its header gives")

	zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))
	})
)

// decompress fills dst exactly. It never allocates what src asks for.
func decompress(codec compress.Compression, dst, src []byte) error {
	if len(dst) == 0 {
		return nil
	}
	switch codec {
	case compress.Codecs.Snappy:
		if n, err := s2.DecodedLen(src); err != nil || n != len(dst) {
			return errPageSize
		}
	case compress.Codecs.Zstd:
		decoder, err := zstdDecoder()
		if err != nil {
			return err
		}
		out, err := decoder.DecodeAll(src, dst[:0:len(dst)])
		return filled(dst, out, err)
	case compress.Codecs.Lz4:
		// Writers disagree on whether this codec has Hadoop's framing.
		if decompressHadoopLZ4(dst, src) {
			return nil
		}
		codec = compress.Codecs.Lz4Raw
	}
	library, err := compress.GetCodec(codec)
	if err != nil {
		return err
	}
	out, err := compress.Decode(library, dst, src)
	return filled(dst, out, err)
}

func filled(dst, out []byte, err error) error {
	switch {
	case err != nil:
		return err
	case len(out) != len(dst):
		return errPageSize
	case &out[0] != &dst[0]:
		copy(dst, out)
	}
	return nil
}

// decompressHadoopLZ4 reads frames, each its plain size and then the blocks that
// fill it, each after its own size.
func decompressHadoopLZ4(dst, src []byte) bool {
	lz4, err := compress.GetCodec(compress.Codecs.Lz4Raw)
	if err != nil {
		return false
	}
	size := func() int64 {
		if len(src) < 4 {
			return -1
		}
		n := binary.BigEndian.Uint32(src)
		src = src[4:]
		return int64(n)
	}
	for len(dst) > 0 {
		frame := size()
		if frame < 0 || frame > int64(len(dst)) {
			return false
		}
		for frame > 0 {
			block := size()
			if block < 0 || block > int64(len(src)) {
				return false
			}
			out, err := compress.Decode(lz4, dst[:frame], src[:block])
			if err != nil {
				return false
			}
			dst, src, frame = dst[len(out):], src[block:], frame-int64(len(out))
		}
	}
	return true
}
