package parquet

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/snappy"
)

func FuzzIntegersAreWrittenAsSnappy(f *testing.F) {
	f.Add([]byte{}, uint64(0), uint8(0), uint16(0))
	for spread := range uint8(65) {
		f.Add([]byte("levels"), uint64(spread)<<50, spread, uint16(spread)*40+1)
	}
	f.Fuzz(func(t *testing.T, levels []byte, base uint64, spread uint8, count uint16) {
		r, page := rand.New(rand.NewPCG(base, 0)), append([]byte{0}, levels...)
		for range count {
			page = binary.LittleEndian.AppendUint64(page, base+r.Uint64()>>spread)
		}
		if got, err := snappy.DecodeStrict(nil, appendSnappyIntegers(nil, page, int(count))); err != nil || !bytes.Equal(got, page) {
			t.Fatalf("the page differs: %v", err)
		}
	})
}

func TestIntegersThatRepeatKeepTheGeneralCompressor(t *testing.T) {
	for repeats, want := range map[uint64]bool{1: true, 10: false} {
		page := []byte{0}
		for i := range uint64(10_000) {
			page = binary.LittleEndian.AppendUint64(page, i/repeats)
		}
		var p integerPages
		if _, err := p.compress(new(compressor), page, 10_000); err != nil || p.pays != want {
			t.Errorf("each %d times: pays is %t, %v", repeats, p.pays, err)
		}
	}
}

func TestBytesArePackedAsOneAtATime(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for width := 1; width <= 8; width++ {
		var values []uint8
		for range 40 {
			if got, want := packBytes([]byte{7}, values, width), pack([]byte{7}, values, width); !bytes.Equal(got, want) {
				t.Fatalf("%v in %d bits: got %x, want %x", values, width, got, want)
			}
			values = append(values, uint8(r.IntN(1<<width)))
		}
	}
}
