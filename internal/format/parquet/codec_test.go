package parquet

import (
	"testing"

	"github.com/apache/arrow-go/v18/parquet/compress"
)

func TestOldLZ4IsReadWithAndWithoutHadoopFraming(t *testing.T) {
	// A block of fewer than 15 literal bytes is their number times 16, then the bytes.
	for name, stored := range map[string]string{
		"raw":        "\x50hello",
		"one frame":  "\x00\x00\x00\x05" + "\x00\x00\x00\x06\x50hello",
		"two blocks": "\x00\x00\x00\x05" + "\x00\x00\x00\x03\x20he" + "\x00\x00\x00\x04\x30llo",
		"two frames": "\x00\x00\x00\x02" + "\x00\x00\x00\x03\x20he" + "\x00\x00\x00\x03" + "\x00\x00\x00\x04\x30llo",
	} {
		page := make([]byte, 5)
		if err := decompress(compress.Codecs.Lz4, page, []byte(stored)); err != nil || string(page) != "hello" {
			t.Errorf("%s: got %q, %v", name, page, err)
		}
	}
}

func TestAPageOfAnotherSizeThanItsHeaderGivesIsRefused(t *testing.T) {
	const text = "some text, some text, some text"
	for name, codec := range codecs {
		stored, err := new(compressor).compress(codec, []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		for _, size := range []int{len(text) - 1, len(text) + 1} {
			if decompress(codec, make([]byte, size), stored) == nil {
				t.Errorf("%s: %d bytes were taken for %d", name, len(text), size)
			}
		}
	}
}
