package compress

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/culvert-sync/culvert/internal/diag"
)

func packed(t *testing.T, codec Codec, text []byte) []byte {
	var out bytes.Buffer
	w := new(Packer).NewWriter(&out, codec)
	if _, err := w.Write(text); errors.Join(err, w.Close()) != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func unpack(r io.Reader) (io.ReadCloser, error) {
	g := new(Gauge)
	unpacked, _, err := g.Unpack(g.Counting(r))
	return unpacked, err
}

func contents(r io.Reader) (string, error) {
	unpacked, err := unpack(r)
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(unpacked)
	return string(text), errors.Join(err, unpacked.Close())
}

func codeOf(err error) *diag.Code {
	if e, ok := errors.AsType[*diag.Error](err); ok {
		return e.Code
	}
	return nil
}

func TestStreamsThatTakeTurnsEachReadBackWhole(t *testing.T) {
	var packer Packer
	codecs := []Codec{Gzip, Gzip, Zstd, Zstd, Deflate, Deflate, None, Gzip, Zstd}
	outs, wants, writers := make([]bytes.Buffer, len(codecs)), make([]string, len(codecs)), make([]io.WriteCloser, len(codecs))
	for i, codec := range codecs {
		writers[i] = packer.NewWriter(&outs[i], codec)
	}
	for n := range 70 {
		i, text := n%7, strings.Repeat(fmt.Sprintln("line", n%5), n) // the last two stay empty
		if _, err := io.WriteString(writers[i], text); err != nil {
			t.Fatal(err)
		}
		wants[i] += text
	}
	for i, codec := range codecs {
		if err := writers[i].Close(); err != nil || outs[i].Len() == 0 {
			t.Fatalf("stream %d has %d bytes: %v", i, outs[i].Len(), err)
		}
		var r io.Reader = &outs[i]
		switch codec {
		case Deflate:
			r = flate.NewReader(r)
		case Gzip:
			r, _ = gzip.NewReader(r)
		}
		if got, err := contents(r); got != wants[i] || err != nil {
			t.Errorf("stream %d in %s has %d bytes, want %d: %v", i, codec, len(got), len(wants[i]), err)
		}
	}
}

func TestAStreamThatIsCutAnywhereIsAnError(t *testing.T) {
	for _, codec := range []Codec{Gzip, Zstd} {
		whole := packed(t, codec, []byte(strings.Repeat("1,some text\n", 50)))
		for size := 4; size < len(whole); size++ {
			if _, err := contents(bytes.NewReader(whole[:size])); codeOf(err) != diag.DamagedArchive {
				t.Errorf("%d of %d bytes of %s gave %v", size, len(whole), codec, err)
			}
		}
		failure := errors.New("connection lost")
		if _, err := contents(io.MultiReader(bytes.NewReader(whole[:20]), iotest.ErrReader(failure))); !errors.Is(err, failure) || codeOf(err) != nil {
			t.Errorf("a failure of the source became %v", err)
		}
	}
}

func TestABombIsRefusedSoonAfterTheFreeBytes(t *testing.T) {
	for _, codec := range []Codec{Gzip, Zstd} {
		r, err := unpack(bytes.NewReader(bytes.Repeat(packed(t, codec, make([]byte, 8<<20)), 200)))
		if err != nil {
			t.Fatal(err)
		}
		if n, err := io.Copy(io.Discard, r); codeOf(err) != diag.ExpandsTooFar || n > FreeBytes {
			t.Errorf("%s gave %d bytes and %v", codec, n, err)
		}
	}
}
