//go:build unix

package main

import (
	"testing"
	"time"
)

func TestEachMissedLimitIsMarked(t *testing.T) {
	peer := figures{2 * time.Second, 100 << 20, 100e6}
	for _, c := range []struct {
		target target
		ours   figures
		want   string
	}{
		{parquetTarget, figures{2 * time.Second, 200 << 20, 110e6}, "ratio ≤ 1, ≤ 200 MiB, size ≤ 1.1×"},
		{parquetTarget, figures{2001 * time.Millisecond, 200 << 20, 111e6}, "ratio ≤ 1 **missed**, ≤ 200 MiB, size ≤ 1.1× **missed**"},
		{parquetTarget, figures{time.Second, 200<<20 + 1, 0}, "ratio ≤ 1, ≤ 200 MiB **missed**, size ≤ 1.1× **missed**"},
		{tenfoldTarget, figures{20 * time.Second, 126 << 20, 0}, "ratio ≤ 11, memory ≤ 1.25× **missed**"},
		{target{time: time.Second}, peer, "≤ 1s **missed**"},
		{target{}, peer, ""},
	} {
		if got := c.target.judge(result{culvert: c.ours, peer: peer}); got != c.want {
			t.Errorf("%+v: got %q, want %q", c.ours, got, c.want)
		}
	}
}
